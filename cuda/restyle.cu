// From a MobileStyleGAN block's last convolution to what the next block reads, in one pass:
//   y = leaky_relu(x + noise[n, h, w] + bias[c]) * scale[n, c]
// It keeps nothing for a backward, so it serves sampling only.
#include "restyle.cuh"

struct Forward : Restyling {
    Index pixels;
};

INLINE void forward(const Forward& a, Index n, Index row, Index, Index c) {
    const Lanes scale = load(a.scale + n * a.grid.channels + c), bias = load(a.bias + c);
    EACH_PIXEL(pixel, a.grid, a.pixels, row) {
        const Index at = (n * a.pixels + pixel) * a.grid.channels + c;
        store(a.y + at, leaky(a, load(a.x + at) + bias, n, pixel) * scale);
    }
}

KERNEL(restyle, Forward, forward)
