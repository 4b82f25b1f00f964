// All that lies between a synthesis block's two convolutions, in one pass instead of three:
//   y = modulate(bias_act(fir(x)), next_scale)
// It keeps nothing for a backward, so it serves sampling only.
#include "activation.cuh"
#include "fir.cuh"

struct Forward : Resampling {
    const Real* scale;
    const Real* noise;  // optional
    const Real* bias;
    const Real* next_scale;
    Index noise_stride;
    Activation act;
};

INLINE void forward(const Forward& a, Index n, Index strip, Index x, Index c) {
    const Lanes scale = load(a.scale + n * a.grid.channels + c), bias = load(a.bias + c);
    const Lanes next_scale = load(a.next_scale + n * a.grid.channels + c);
    resample(a, n, strip, x, c, [&](const Lanes& value, int pixel) {
        const Real noise = a.noise ? load_one(a.noise + n * a.noise_stride + pixel) : 0;
        return activated(a.act, value * scale + splat(noise) + bias) * next_scale;
    });
}

KERNEL(between, Forward, forward)
