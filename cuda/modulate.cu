// y[n, h, w, c] = x[n, h, w, c] * scale[n, c]. The simplest op, and the pattern for the others.
#include "common.cuh"

struct Forward {
    Grid grid;
    const Storage* x;
    const Real* scale;
    Storage* y;
    Index pixels;
};

INLINE void forward(const Forward& a, Index n, Index row, Index, Index c) {
    const Lanes scale = load(a.scale + n * a.grid.channels + c);
    EACH_PIXEL(pixel, a.grid, a.pixels, row) {
        const Index at = (n * a.pixels + pixel) * a.grid.channels + c;
        store(a.y + at, load(a.x + at) * scale);
    }
}

KERNEL(modulate, Forward, forward)

// Both gradients in one pass over dy.
struct Backward {
    Grid grid;
    const Storage* dy;
    const Storage* x;
    const Real* scale;
    Storage* dx;
    Real* dscale_parts;  // [samples, rows, channels]
    Index pixels;
};

INLINE void backward(const Backward& a, Index n, Index row, Index, Index c) {
    const Lanes scale = load(a.scale + n * a.grid.channels + c);
    Lanes dscale = splat(0);
    EACH_PIXEL(pixel, a.grid, a.pixels, row) {
        const Index at = (n * a.pixels + pixel) * a.grid.channels + c;
        const Lanes dy = load(a.dy + at);
        dscale = dscale + dy * load(a.x + at);
        store(a.dx + at, dy * scale);
    }
    store(a.dscale_parts + offset(a.grid, n, row, 0, c), dscale);
}

KERNEL(modulate_backward, Backward, backward)
