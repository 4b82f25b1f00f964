// What follows each convolution of MobileStyleGAN: noise, bias, leaky ReLU and the next style.
#pragma once
#include "common.cuh"

struct Restyling {
    Grid grid;
    const Storage* x;
    const Real* scale;
    const Real* noise;  // optional
    const Real* bias;
    Storage* y;
    Index noise_stride;  // between samples; 0 where they share it
    double slope;
};

INLINE Lanes leaky(const Restyling& a, Lanes biased, Index n, Index pixel) {
    if (a.noise) biased = biased + splat(load_one(a.noise + n * a.noise_stride + pixel));
    return if_above(biased, splat(0), biased, biased * splat(a.slope));
}
