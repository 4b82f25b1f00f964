// What lets one kernel source build for a GPU (NVRTC, no headers) and for the CPU (GCC or Clang).
//
// A kernel is a function of its arguments and one point (n, y, x, c) of a grid, where c is the
// first of VEC adjacent channels of a channels-last tensor. Points are independent: no shared
// memory and no atomics, so results repeat exactly. Every field of an argument struct is 8 bytes
// wide, which is how the launcher packs them. The build defines:
//   STORAGE  the element type of activations: float, double, Half or BFloat16
//   REAL     the type of arithmetic and of all small tensors: double with double, else float
//   VEC      channels per point, a power of two that divides the channel count
#pragma once

struct Half { unsigned short bits; };
struct BFloat16 { unsigned short bits; };

typedef long long Index;
typedef REAL Real;
typedef STORAGE Storage;

struct Grid { Index samples, rows, columns, channels; };

// Each of these defines INLINE, UNROLL and KERNEL, and `Lanes`: VEC numbers with +, -, *, `splat`,
// `load`, `load_one`, `store`, `if_above`, `inverse_root` and `gather`, whose lane i is lane
// `place(i)` of three Lanes laid end to end. No kernel may load what it stores.
//
// EACH_PIXEL(pixel, grid, pixels, row) loops over one grid row's share of a sample's pixels. What a
// point loads for its channels then serves several pixels, and a sum takes one store for each row.
#ifdef __CUDACC__
#include "gpu.cuh"
#else
#include "cpu.cuh"
#endif

// An absent optional tensor arrives as a null pointer.
INLINE Lanes load_or(const Real* from, Index offset, Real absent) {
    return from ? load(from + offset) : splat(absent);
}

INLINE Index offset(const Grid& grid, Index n, Index y, Index x, Index c) {
    return ((n * grid.rows + y) * grid.columns + x) * grid.channels + c;
}

INLINE int nearest(int position, int size) {
    return position < 0 ? 0 : position < size ? position : size - 1;
}
