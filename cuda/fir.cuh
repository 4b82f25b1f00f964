// FIR resampling: put UP - 1 zeros between pixels, pad, convolve with TAPS weights along each axis
// and keep every DOWN-th pixel. A point makes STRIP pixels of one column, so that each input row is
// filtered across once. The build defines those four, and PHASE: the top padding modulo UP.
#pragma once
#include "common.cuh"

struct Resampling {
    Grid grid;  // a row for each strip of the output
    const Storage* x;
    const Real* taps;  // [2, TAPS]: down the rows, then across
    Storage* y;
    Index in_rows, in_columns, out_rows, pad_top, pad_left, flipped;
    double gain;
};

// Stores `finish(value, pixel)` for each pixel of the strip.
template <class Finish>
INLINE void resample(const Resampling& a, Index n, int strip, int x, Index c, const Finish& finish) {
    const int across = (TAPS + UP - 1) / UP, channels = a.grid.channels;
    const int in_rows = a.in_rows, in_columns = a.in_columns, columns = a.grid.columns;
    const int left = x * DOWN - (int)a.pad_left, first_tap = (UP - left % UP) % UP;
    // Outside the picture the weight is zero and the nearest pixel is read, which needs no branch.
    Real down[TAPS], weights[across];
    int places[across];
    UNROLL for (int j = 0; j < TAPS; ++j)
        down[j] = load_one(a.taps + (a.flipped ? j : TAPS - 1 - j)) * (Real)a.gain;
    UNROLL for (int k = 0; k < across; ++k) {
        const int tap = first_tap + k * UP, in_x = (left + first_tap) / UP + k;
        const bool inside = tap < TAPS && in_x >= 0 && in_x < in_columns;
        weights[k] = inside ? load_one(a.taps + TAPS + (a.flipped ? tap : TAPS - 1 - tap)) : 0;
        places[k] = nearest(in_x, in_columns) * channels;
    }
    // Input row `top + i` meets tap `PHASE + i * UP - o * DOWN` of output row o.
    const int top = (strip * STRIP * DOWN - (int)a.pad_top + PHASE) / UP;
    const Storage* picture = a.x + n * in_rows * in_columns * channels + c;
    Lanes sums[STRIP];
    UNROLL for (int o = 0; o < STRIP; ++o) sums[o] = splat(0);
    UNROLL for (int i = 0; i <= ((STRIP - 1) * DOWN + TAPS - 1) / UP; ++i) {
        const Storage* line = picture + (Index)nearest(top + i, in_rows) * in_columns * channels;
        Lanes filtered = splat(weights[0]) * load(line + places[0]);
        UNROLL for (int k = 1; k < across; ++k)
            filtered = filtered + splat(weights[k]) * load(line + places[k]);
        const bool inside = top + i >= 0 && top + i < in_rows;
        UNROLL for (int o = 0; o < STRIP; ++o) {
            const int tap = PHASE + i * UP - o * DOWN, row = strip * STRIP + o;
            if (tap >= 0 && tap < TAPS) sums[o] = sums[o] + splat(inside ? down[tap] : 0) * filtered;
            // Storing a row as soon as it is whole frees its registers.
            if (i == (o * DOWN + TAPS - 1) / UP && row < a.out_rows) {
                const int pixel = row * columns + x;
                store(a.y + (n * a.out_rows * columns + pixel) * channels + c, finish(sums[o], pixel));
            }
        }
    }
}
