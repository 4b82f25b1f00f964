// FIR resampling: put UP - 1 zeros between pixels, pad, convolve with TAPS x TAPS weights and keep
// every DOWN-th pixel. Its adjoint is the same kernel with UP and DOWN exchanged and the taps
// flipped, so this is also the backward of every order. The build defines UP, DOWN and TAPS.
#include "common.cuh"

struct Arguments {
    Grid grid;  // of the output
    const Storage* x;
    const Real* taps;
    Storage* y;
    Index in_rows, in_columns, pad, flipped;
    double gain;
};

INLINE void resample(const Arguments& a, Index n, Index y, Index x, Index c) {
    // The window's corner on the upsampled plane, and the first taps that land on a real pixel.
    const int top = y * DOWN - a.pad, left = x * DOWN - a.pad;
    const int first_y = (UP - top % UP) % UP, first_x = (UP - left % UP) % UP;
    const int reach = (TAPS + UP - 1) / UP;
    Lanes sum = splat(0);
    UNROLL for (int j = 0; j < reach; ++j) {
        const int tap_y = first_y + j * UP, in_y = (top + first_y) / UP + j;
        if (tap_y >= TAPS || in_y < 0 || in_y >= a.in_rows) continue;
        const Storage* line = a.x + (n * a.in_rows + in_y) * a.in_columns * a.grid.channels + c;
        UNROLL for (int k = 0; k < reach; ++k) {
            const int tap_x = first_x + k * UP, in_x = (left + first_x) / UP + k;
            if (tap_x >= TAPS || in_x < 0 || in_x >= a.in_columns) continue;
            const int tap = tap_y * TAPS + tap_x;
            const Real weight = a.taps[a.flipped ? tap : TAPS * TAPS - 1 - tap];
            sum = sum + splat(weight) * load(line + in_x * a.grid.channels);
        }
    }
    store(a.y + offset(a.grid, n, y, x, c), sum * splat(a.gain));
}

KERNEL(fir, Arguments, resample)
