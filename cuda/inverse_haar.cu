// Four bands of a pixel become 2x2 pixels. Of the bands' 4C channels, the C low ones come first,
// and then three details for each channel. The transform is orthogonal: its adjoint undoes it.
#include "common.cuh"

struct Transform {
    Grid grid;  // the bands' pixels, and the picture's channels
    Storage* picture;
    Storage* bands;
};

// Bands to corners, and equally corners to bands.
INLINE void butterfly(const Lanes (&from)[4], Lanes (&to)[4]) {
    const Lanes half = splat(0.5);
    const Lanes sum = (from[0] + from[2]) * half, difference = (from[0] - from[2]) * half;
    const Lanes next_sum = (from[1] + from[3]) * half, next_difference = (from[1] - from[3]) * half;
    to[0] = sum + next_sum;
    to[1] = difference + next_difference;
    to[2] = sum - next_sum;
    to[3] = difference - next_difference;
}

INLINE Storage* corner(const Transform& a, Index n, Index y, Index x, Index c, int which) {
    const Grid doubled = {a.grid.samples, 2 * a.grid.rows, 2 * a.grid.columns, a.grid.channels};
    return a.picture + offset(doubled, n, 2 * y + which / 2, 2 * x + which % 2, c);
}

INLINE void forward(const Transform& a, Index n, Index y, Index x, Index c) {
    const Storage* pixel = a.bands + 4 * offset(a.grid, n, y, x, 0);
    Lanes details[3], bands[4], corners[4];
    UNROLL for (int k = 0; k < 3; ++k) details[k] = load(pixel + a.grid.channels + 3 * c + k * VEC);
    bands[0] = load(pixel + c);
    UNROLL for (int k = 0; k < 3; ++k)
        bands[k + 1] = gather(details, [=](int lane) { return 3 * lane + k; });
    butterfly(bands, corners);
    UNROLL for (int k = 0; k < 4; ++k) store(corner(a, n, y, x, c, k), corners[k]);
}

KERNEL(inverse_haar, Transform, forward)

INLINE void backward(const Transform& a, Index n, Index y, Index x, Index c) {
    Storage* pixel = a.bands + 4 * offset(a.grid, n, y, x, 0);
    Lanes corners[4], bands[4];
    UNROLL for (int k = 0; k < 4; ++k) corners[k] = load(corner(a, n, y, x, c, k));
    butterfly(corners, bands);
    store(pixel + c, bands[0]);
    const Lanes details[3] = {bands[1], bands[2], bands[3]};
    UNROLL for (int k = 0; k < 3; ++k) {
        const auto place = [=](int lane) { return (k * VEC + lane) % 3 * VEC + (k * VEC + lane) / 3; };
        store(pixel + a.grid.channels + 3 * c + k * VEC, gather(details, place));
    }
}

KERNEL(inverse_haar_backward, Transform, backward)
