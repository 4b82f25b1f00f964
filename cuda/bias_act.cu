// All that follows a convolution: demodulation, noise, bias, leaky ReLU, gain and clamp.
//   y = clamp(leaky_relu(x * scale[n, c] + noise[n, h, w] + bias[c]) * gain)
#include "common.cuh"

// `gain` above zero and `low_gain` below it.
struct Activation { double gain, low_gain, clamp; };

INLINE Lanes steepness(const Activation& act, const Lanes& value) {
    return if_above(value, splat(0), splat(act.gain), splat(act.low_gain));
}

struct Forward {
    Grid grid;
    const Storage* x;
    const Real* scale;  // optional
    const Real* noise;  // optional
    const Real* bias;   // optional
    Storage* y;
    Index noise_stride;  // between samples; 0 when they share the noise
    Activation act;
};

INLINE void forward(const Forward& a, Index n, Index y, Index x, Index c) {
    const Index at = offset(a.grid, n, y, x, c);
    const Lanes scale = load_or(a.scale, n * a.grid.channels + c, 1), bias = load_or(a.bias, c, 0);
    const Real noise = a.noise ? a.noise[n * a.noise_stride + y * a.grid.columns + x] : 0;
    const Lanes high = splat(a.act.clamp), low = splat(-a.act.clamp);
    Lanes value = load(a.x + at) * scale + splat(noise) + bias;
    value = value * steepness(a.act, value);
    value = if_above(value, high, high, value);
    store(a.y + at, if_above(low, value, low, value));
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
    const Index end = run_start(a.grid, a.pixels, row + 1);
    for (Index pixel = run_start(a.grid, a.pixels, row); pixel < end; ++pixel) {
        const Index at = (n * a.pixels + pixel) * a.grid.channels + c;
        const Lanes y = load(a.y + at);
        const Lanes slope = if_above(high, y, if_above(y, low, steepness(a.act, y), zero), zero);
        const Lanes inner = load(a.dy + at) * slope;
        if (a.dscale_parts) dscale = dscale + inner * load(a.x + at);
        dbias = dbias + inner;
        store(a.dx + at, inner * scale);
    }
    if (a.dscale_parts) store(a.dscale_parts + offset(a.grid, n, row, 0, c), dscale);
    if (a.dbias_parts) store(a.dbias_parts + offset(a.grid, n, row, 0, c), dbias);
}

KERNEL(bias_act_backward, Backward, backward)
