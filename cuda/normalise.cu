// Instance normalisation with all that surrounds it in an extractor's residual network:
//   y = reflect_pad(relu?((x - mean) / deviation * weight + bias), margin) + residual
// Each direction takes two passes: one for the sums over pixels, and one to apply them.
#include "common.cuh"

struct Arguments {
    Grid grid;
    const Storage* x;
    const Real* moments;   // [2, samples, channels]: sums of x less its first pixel, and of squares
    const Real* weight;    // optional
    const Real* bias;      // optional
    const Storage* padded; // forward: the residual, optional; backward: dy
    const Real* dmoments;  // backward: sums of the inner gradient, and of it times the standard x
    void* out;
    Index in_rows, in_columns, margin, rectifies;
};

INLINE Index pixels_of(const Arguments& a, Index margin) {
    return (a.in_rows + 2 * margin) * (a.in_columns + 2 * margin);
}

INLINE const Storage* picture(const Arguments& a, Index n, Index c) {
    return a.x + n * pixels_of(a, 0) * a.grid.channels + c;
}

INLINE Lanes mean_of(const Arguments& a, const Real* sums, Index which, Index n, Index c) {
    const Real share = 1 / (Real)pixels_of(a, 0);
    return load(sums + (which * a.grid.samples + n) * a.grid.channels + c) * splat(share);
}

INLINE void store_parts(const Arguments& a, Index n, Index row, Index c, Lanes first, Lanes second) {
    store((Real*)a.out + offset(a.grid, n, row, 0, c), first);
    store((Real*)a.out + offset(a.grid, a.grid.samples + n, row, 0, c), second);
}

// About the first pixel, since sums about zero would cancel where the mean dwarfs the deviation.
INLINE void moments(const Arguments& a, Index n, Index row, Index, Index c) {
    const Storage* x = picture(a, n, c);
    const Lanes first = load(x);
    const Index pixels = pixels_of(a, 0);
    Lanes sum = splat(0), squares = splat(0);
    EACH_PIXEL(pixel, a.grid, pixels, row) {
        const Lanes value = load(x + pixel * a.grid.channels) - first;
        sum = sum + value;
        squares = squares + value * value;
    }
    store_parts(a, n, row, c, sum, squares);
}

struct Norm { Lanes mean, inverse_deviation, weight, bias; };

INLINE Norm norm_of(const Arguments& a, Index n, Index c) {
    const Lanes mean = mean_of(a, a.moments, 0, n, c), zero = splat(0);
    const Lanes variance = mean_of(a, a.moments, 1, n, c) - mean * mean;
    return {
        load(picture(a, n, c)) + mean,
        inverse_root(if_above(zero, variance, zero, variance) + splat(1e-5)),
        load_or(a.weight, c, 1),
        load_or(a.bias, c, 0),
    };
}

INLINE int reflected(int position, int size) {
    return position < 0 ? -position : position < size ? position : 2 * (size - 1) - position;
}

INLINE void forward(const Arguments& a, Index n, Index row, Index, Index c) {
    const Norm norm = norm_of(a, n, c);
    const Lanes scale = norm.inverse_deviation * norm.weight, zero = splat(0);
    const int margin = a.margin, rows = a.in_rows, columns = a.in_columns;
    const Index pixels = pixels_of(a, margin);
    EACH_PIXEL(pixel, a.grid, pixels, row) {
        const int y = (unsigned)pixel / (columns + 2 * margin), x = pixel - y * (columns + 2 * margin);
        const int source = reflected(y - margin, rows) * columns + reflected(x - margin, columns);
        const Index at = (n * pixels + pixel) * a.grid.channels + c;
        const Lanes residual = a.padded ? load(a.padded + at) : zero;
        Lanes value = (load(picture(a, n, c) + source * a.grid.channels) - norm.mean) * scale + norm.bias;
        if (a.rectifies) value = if_above(zero, value, zero, value);
        store((Storage*)a.out + at, value + residual);
    }
}

// The gradient before the ReLU: of this pixel, and of its mirror images in the margin.
INLINE Lanes inner(const Arguments& a, const Norm& norm, Index n, int pixel, Index c, Lanes standard) {
    const int margin = a.margin, rows = a.in_rows, columns = a.in_columns;
    const int y = (unsigned)pixel / columns, x = pixel - y * columns, width = columns + 2 * margin;
    const Storage* dy = a.padded + (n * pixels_of(a, margin) + margin * width + margin) * a.grid.channels + c;
    Lanes sum = load(dy + (y * width + x) * a.grid.channels);
    if (y <= margin || x <= margin || y >= rows - 1 - margin || x >= columns - 1 - margin) {
        for (int image = 1; image < 9; ++image) {
            const int j = image / 3, k = image % 3;
            const int v = j == 0 ? y : j == 1 ? -y : 2 * (rows - 1) - y;
            const int u = k == 0 ? x : k == 1 ? -x : 2 * (columns - 1) - x;
            if ((j == 0 || (v != y && v >= -margin && v < rows + margin)) &&
                (k == 0 || (u != x && u >= -margin && u < columns + margin)))
                sum = sum + load(dy + (v * width + u) * a.grid.channels);
        }
    }
    return a.rectifies ? if_above(standard * norm.weight + norm.bias, splat(0), sum, splat(0)) : sum;
}

INLINE Lanes standard_at(const Arguments& a, const Norm& norm, Index n, Index pixel, Index c) {
    return (load(picture(a, n, c) + pixel * a.grid.channels) - norm.mean) * norm.inverse_deviation;
}

INLINE void backward_moments(const Arguments& a, Index n, Index row, Index, Index c) {
    const Norm norm = norm_of(a, n, c);
    const Index pixels = pixels_of(a, 0);
    Lanes sum = splat(0), products = splat(0);
    EACH_PIXEL(pixel, a.grid, pixels, row) {
        const Lanes standard = standard_at(a, norm, n, pixel, c);
        const Lanes gradient = inner(a, norm, n, pixel, c, standard);
        sum = sum + gradient;
        products = products + gradient * standard;
    }
    store_parts(a, n, row, c, sum, products);
}

INLINE void backward(const Arguments& a, Index n, Index row, Index, Index c) {
    const Norm norm = norm_of(a, n, c);
    const Lanes mean = mean_of(a, a.dmoments, 0, n, c), along = mean_of(a, a.dmoments, 1, n, c);
    const Index pixels = pixels_of(a, 0);
    EACH_PIXEL(pixel, a.grid, pixels, row) {
        const Lanes standard = standard_at(a, norm, n, pixel, c);
        const Lanes dx = inner(a, norm, n, pixel, c, standard) - mean - standard * along;
        const Index at = (n * pixels + pixel) * a.grid.channels + c;
        store((Storage*)a.out + at, dx * norm.weight * norm.inverse_deviation);
    }
}

KERNEL(normalise_moments, Arguments, moments)
KERNEL(normalise, Arguments, forward)
KERNEL(normalise_backward_moments, Arguments, backward_moments)
KERNEL(normalise_backward, Arguments, backward)
