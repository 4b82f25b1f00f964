// The GPU side of common.cuh: a thread for each grid point, its lanes in registers.
#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
// Neighbouring threads take neighbouring pixels, so that their loads coalesce.
#define EACH_PIXEL(pixel, grid, pixels, row) \
    _Pragma("unroll 2") for (int pixel = row, step = grid.rows; pixel < (int)pixels; pixel += step)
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

INLINE Lanes operator-(Lanes a, const Lanes& b) {
    EACH_LANE(i) a.at[i] -= b.at[i];
    return a;
}

INLINE Lanes inverse_root(Lanes a) {
    EACH_LANE(i) a.at[i] = rsqrt(a.at[i]);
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

template <class Place> INLINE Lanes gather(const Lanes (&from)[3], Place place) {
    Lanes lanes;
    EACH_LANE(i) lanes.at[i] = from[place(i) / VEC].at[place(i) % VEC];
    return lanes;
}

template <int bytes> struct Widest { typedef uint4 Word; };
template <> struct Widest<8> { typedef uint2 Word; };
template <> struct Widest<4> { typedef unsigned Word; };
template <> struct Widest<2> { typedef unsigned short Word; };

// Lanes move as whole words, of up to 128 bits.
template <class T> union Pack {
    typedef typename Widest<sizeof(T) * VEC>::Word Word;
    static const int WORDS = sizeof(T) * VEC / sizeof(Word);
    T at[VEC];
    Word words[WORDS];
};

// `__ldg` promises that nothing stores there, which lets loads run ahead of earlier stores.
template <class T> INLINE Lanes load(const T* from) {
    Pack<T> pack;
    UNROLL for (int i = 0; i < pack.WORDS; ++i)
        pack.words[i] = __ldg((const typename Pack<T>::Word*)from + i);
    Lanes lanes;
    EACH_LANE(i) lanes.at[i] = widen(pack.at[i]);
    return lanes;
}

INLINE Real load_one(const Real* from) { return __ldg(from); }

template <class T> INLINE void store(T* to, const Lanes& lanes) {
    Pack<T> pack;
    EACH_LANE(i) narrow(lanes.at[i], pack.at[i]);
    UNROLL for (int i = 0; i < pack.WORDS; ++i) ((typename Pack<T>::Word*)to)[i] = pack.words[i];
}

// The launcher keeps the point count below 2^31, since 64-bit division is slow on a GPU.
#define KERNEL(name, Args, body)                                               \
    extern "C" __global__ void __launch_bounds__(128) name(const Args args) {  \
        const unsigned packs = args.grid.channels / VEC;                       \
        const unsigned columns = args.grid.columns, rows = args.grid.rows;     \
        const unsigned point = blockIdx.x * blockDim.x + threadIdx.x;          \
        const unsigned pixel = point / packs, line = pixel / columns;          \
        const unsigned n = line / rows;                                        \
        if (n < args.grid.samples)                                             \
            body(args, n, line % rows, pixel % columns, point % packs * VEC);  \
    }
