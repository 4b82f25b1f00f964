// The CPU side of common.cuh: loops over the grid, with the lanes in one vector register.
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")
#define EACH_PIXEL(pixel, grid, pixels, row) \
    for (Index pixel = pixels * row / grid.rows, end = pixels * (row + 1) / grid.rows; pixel < end; ++pixel)
#define VECTOR_OF(T) __attribute__((vector_size(VEC * sizeof(T))))

typedef Real Lanes VECTOR_OF(Real);
typedef unsigned Words VECTOR_OF(unsigned);
typedef unsigned short Shorts VECTOR_OF(unsigned short);
typedef float Floats VECTOR_OF(float);

template <class Vector> INLINE Vector read(const void* from) {
    Vector vector;
    __builtin_memcpy(&vector, from, sizeof vector);
    return vector;
}

template <class Vector> INLINE void write(void* to, Vector vector) {
    __builtin_memcpy(to, &vector, sizeof vector);
}

INLINE Lanes splat(Real value) { return value - Lanes{}; }
INLINE Lanes if_above(Lanes a, Lanes b, Lanes then, Lanes otherwise) {
    return a > b ? then : otherwise;
}

INLINE Lanes inverse_root(Lanes lanes) {
    for (int i = 0; i < VEC; ++i) lanes[i] = 1 / __builtin_sqrt(lanes[i]);
    return lanes;
}

template <class Place> INLINE Lanes gather(const Lanes (&from)[3], Place place) {
#ifdef __clang__
    Lanes lanes;
    UNROLL for (int i = 0; i < VEC; ++i) lanes[i] = from[place(i) / VEC][place(i) % VEC];
    return lanes;
#else
    // GCC would move one lane at a time, and its shuffle takes two vectors.
    decltype(from[0] > from[1]) first = {}, second = {};
    UNROLL for (int i = 0; i < VEC; ++i) {
        first[i] = place(i);
        second[i] = place(i) < 2 * VEC ? i : place(i) - VEC;
    }
    return __builtin_shuffle(__builtin_shuffle(from[0], from[1], first), from[2], second);
#endif
}

INLINE Real load_one(const Real* from) { return *from; }
INLINE Lanes load(const Real* from) { return read<Lanes>(from); }
INLINE void store(Real* to, Lanes lanes) { write(to, lanes); }

INLINE Lanes load(const BFloat16* from) {
    const Words bits = __builtin_convertvector(read<Shorts>(from), Words) << 16;
    return __builtin_convertvector((Floats)bits, Lanes);
}

INLINE void store(BFloat16* to, Lanes lanes) {
    const Floats values = __builtin_convertvector(lanes, Floats);
    const Words bits = (Words)values;
    // Round to nearest even, except a NaN, which the carry could turn into a number.
    const Words rounded = values == values ? bits + 0x7fffu + (bits >> 16 & 1u) : bits | 0x400000u;
    write(to, __builtin_convertvector(rounded >> 16, Shorts));
}

#ifdef __FLT16_MAX__
typedef _Float16 Halves VECTOR_OF(_Float16);
INLINE Lanes load(const Half* from) { return __builtin_convertvector(read<Halves>(from), Lanes); }
INLINE void store(Half* to, Lanes lanes) { write(to, __builtin_convertvector(lanes, Halves)); }
#endif

// Each thread copies the arguments, so that the compiler knows that no store changes them.
#define KERNEL(name, Args, body)                                    \
    extern "C" void name(const Args* packed, int threads) {         \
        _Pragma("omp parallel num_threads(threads)") {              \
            const Args args = *packed;                              \
            const Grid grid = args.grid;                            \
            _Pragma("omp for collapse(2)")                          \
            for (Index n = 0; n < grid.samples; ++n)                \
                for (Index y = 0; y < grid.rows; ++y)               \
                    for (Index x = 0; x < grid.columns; ++x)        \
                        for (Index c = 0; c < grid.channels; c += VEC) \
                            body(args, n, y, x, c);                 \
        }                                                           \
    }
