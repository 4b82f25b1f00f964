// All that follows a convolution: demodulation, noise, bias, leaky ReLU, gain and clamp.
//   y = clamp(leaky_relu(x * scale[n, c] + noise[n, h, w] + bias[n, c]) * gain)
#include "activation.cuh"

struct Forward {
    Grid grid;
    const Storage* x;
    const Real* scale;  // optional
    const Real* noise;  // optional
    const Real* bias;   // optional
    Storage* y;
    Index pixels;
    Index noise_stride, bias_stride;  // between samples; 0 where they share it
    Activation act;
};

INLINE void forward(const Forward& a, Index n, Index row, Index, Index c) {
    const Lanes scale = load_or(a.scale, n * a.grid.channels + c, 1);
    const Lanes bias = load_or(a.bias, n * a.bias_stride + c, 0);
    EACH_PIXEL(pixel, a.grid, a.pixels, row) {
        const Index at = (n * a.pixels + pixel) * a.grid.channels + c;
        const Real noise = a.noise ? load_one(a.noise + n * a.noise_stride + pixel) : 0;
        store(a.y + at, activated(a.act, load(a.x + at) * scale + splat(noise) + bias));
    }
}

KERNEL(bias_act, Forward, forward)

// The output tells which linear piece each value took. With no scale, dx is the gradient before
// the activation, which is linear in dy and its own adjoint: that is the double backward.
struct Backward {
    Grid grid;
    const Storage* dy;
    const Storage* y;
    const Storage* x;    // needed with dscale_parts
    const Real* scale;   // optional
    Storage* dx;
    Real* dscale_parts;  // optional, [samples, rows, channels]
    Real* dbias_parts;   // optional, likewise
    Index pixels;
    Activation act;
};

INLINE void backward(const Backward& a, Index n, Index row, Index, Index c) {
    const Lanes high = splat(a.act.clamp), low = splat(-a.act.clamp), zero = splat(0);
    const Lanes scale = load_or(a.scale, n * a.grid.channels + c, 1);
    Lanes dscale = zero, dbias = zero;
    EACH_PIXEL(pixel, a.grid, a.pixels, row) {
        const Index at = (n * a.pixels + pixel) * a.grid.channels + c;
        const Lanes y = load(a.y + at), dy = load(a.dy + at);
        const Lanes x = a.dscale_parts ? load(a.x + at) : zero;
        const Lanes inner =
            dy * if_above(high, y, if_above(y, low, steepness(a.act, y), zero), zero);
        dscale = dscale + inner * x;
        dbias = dbias + inner;
        store(a.dx + at, inner * scale);
    }
    if (a.dscale_parts) store(a.dscale_parts + offset(a.grid, n, row, 0, c), dscale);
    if (a.dbias_parts) store(a.dbias_parts + offset(a.grid, n, row, 0, c), dbias);
}

KERNEL(bias_act_backward, Backward, backward)
