// FIR resampling alone. Its adjoint is the same kernel with UP and DOWN exchanged and the taps
// flipped, so this is also the backward of every order.
#include "fir.cuh"

INLINE void forward(const Resampling& a, Index n, Index strip, Index x, Index c) {
    resample(a, n, strip, x, c, [](const Lanes& value, int) { return value; });
}

KERNEL(fir, Resampling, forward)
