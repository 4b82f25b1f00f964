// All that lies between two pointwise convolutions of MobileStyleGAN, in one pass:
//   y = depthwise_3x3(leaky_relu(x + noise[n, h, w] + bias[c]) * scale[n, c])
// It keeps nothing for a backward, so it serves sampling only. The build defines ACTIVATES, without
// which x is only scaled, and STRIP. A point makes that many pixels of one row: those of a column
// lie a power of two apart, and would evict one another from a CPU's cache.
#include "restyle.cuh"

struct Forward : Restyling {
    const Real* taps;  // [3, 3, channels]
    Index columns;
};

INLINE void forward(const Forward& a, Index n, int row, int strip, Index c) {
    const int rows = a.grid.rows, columns = a.columns, channels = a.grid.channels;
    const int left = strip * STRIP;
    const Index sample = n * rows * columns * channels + c;
    const Lanes bias = ACTIVATES ? load(a.bias + c) : splat(0);
    Lanes sums[STRIP];
    UNROLL for (int o = 0; o < STRIP; ++o) sums[o] = splat(0);
    for (int from = nearest(row - 1, rows); from <= nearest(row + 1, rows); ++from) {
        Lanes taps[3];
        UNROLL for (int k = 0; k < 3; ++k)
            taps[k] = load(a.taps + ((from - row + 1) * 3 + k) * channels + c);
        UNROLL for (int i = -1; i <= STRIP; ++i) {
            if (left + i < 0 || left + i >= columns) continue;
            const Index pixel = (Index)from * columns + left + i;
            Lanes value = load(a.x + sample + pixel * channels);
            if (ACTIVATES) value = leaky(a, value + bias, n, pixel);
            UNROLL for (int k = 0; k < 3; ++k) {
                const int o = i + 1 - k;
                if (o >= 0 && o < STRIP) sums[o] = sums[o] + taps[k] * value;
            }
        }
    }
    // No channel meets another, so the scale can wait until now.
    const Lanes scale = load(a.scale + n * channels + c);
    UNROLL for (int o = 0; o < STRIP; ++o)
        if (left + o < columns)
            store(a.y + sample + ((Index)row * columns + left + o) * channels, sums[o] * scale);
}

KERNEL(depthwise, Forward, forward)
