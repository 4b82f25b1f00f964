// The GPU side of common.cuh: a thread for each grid point, its lanes in registers.
#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define EACH_LANE(i) UNROLL for (int i = 0; i < VEC; ++i)

INLINE float widen(float value) { return value; }
INLINE double widen(double value) { return value; }
INLINE float widen(BFloat16 value) { return __uint_as_float((unsigned)value.bits << 16); }
INLINE float widen(Half value) {
    float out;
    asm("cvt.f32.f16 %0, %1;" : "=f"(out) : "h"(value.bits));
    return out;
}

INLINE void narrow(float value, float& out) { out = value; }
INLINE void narrow(double value, double& out) { out = value; }
INLINE void narrow(float value, Half& out) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(out.bits) : "f"(value));
}
// Needs sm_80, below which bfloat16 is never chosen.
INLINE void narrow(float value, BFloat16& out) {
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(out.bits) : "f"(value));
}

struct Lanes { Real at[VEC]; };

INLINE Lanes splat(Real value) {
    Lanes lanes;
    EACH_LANE(i) lanes.at[i] = value;
    return lanes;
}

INLINE Lanes operator+(Lanes a, const Lanes& b) {
    EACH_LANE(i) a.at[i] += b.at[i];
    return a;
}

INLINE Lanes operator*(Lanes a, const Lanes& b) {
    EACH_LANE(i) a.at[i] *= b.at[i];
    return a;
}

INLINE Lanes if_above(const Lanes& a, const Lanes& b, const Lanes& then, Lanes otherwise) {
    EACH_LANE(i) otherwise.at[i] = a.at[i] > b.at[i] ? then.at[i] : otherwise.at[i];
    return otherwise;
}

// The alignment is what turns a copy into 128-bit loads and stores.
template <class T> struct alignas(sizeof(T) * VEC < 16 ? sizeof(T) * VEC : 16) Pack { T at[VEC]; };

template <class T> INLINE Lanes load(const T* from) {
    const Pack<T> pack = *(const Pack<T>*)from;
    Lanes lanes;
    EACH_LANE(i) lanes.at[i] = widen(pack.at[i]);
    return lanes;
}

template <class T> INLINE void store(T* to, const Lanes& lanes) {
    Pack<T> pack;
    EACH_LANE(i) narrow(lanes.at[i], pack.at[i]);
    *(Pack<T>*)to = pack;
}

// The launcher keeps the point count below 2^31, since 64-bit division is slow on a GPU.
#define KERNEL(name, Args, body)                                               \
    extern "C" __global__ void __launch_bounds__(256) name(const Args args) {  \
        const unsigned packs = args.grid.channels / VEC;                       \
        const unsigned columns = args.grid.columns, rows = args.grid.rows;     \
        const unsigned point = blockIdx.x * blockDim.x + threadIdx.x;          \
        const unsigned pixel = point / packs, line = pixel / columns;          \
        const unsigned n = line / rows;                                        \
        if (n < args.grid.samples)                                             \
            body(args, n, line % rows, pixel % columns, point % packs * VEC);  \
    }
