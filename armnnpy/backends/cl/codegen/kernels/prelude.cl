// What every program starts with. Sizes and operands arrive as macros, and epilogues as generated functions.
//
// A kernel is a function `run`. It does one block of the work, as thread `id` of THREADS, with local memory.
// Pass no struct by value, but a pointer or a vector: Mesa's rusticl miscompiles that.

#define INLINE inline __attribute__((always_inline))
#define PLACE_PARAMETERS uint block, uint id, local uchar *scratch
#define UNROLL _Pragma("unroll")
#define KEEP_LOOP _Pragma("unroll 1")
#define EXACT_ROUNDING _Pragma("OPENCL FP_CONTRACT OFF")
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define CEIL_DIV(count, size) (((count) + (size) - 1) / (size))

// A product that is rounded even if a sum follows.
INLINE float multiply(float a, float b) {
  EXACT_ROUNDING
#if HAS_PTX
  asm("mul.rn.f32 %0, %1, %2;" : "=f"(a) : "f"(a), "f"(b));
  return a;
#else
  return a * b;
#endif
}

INLINE float divide(float a, float b) {
  const float estimate = a / b;
#if HAS_EXACT_DIVISION
  return estimate;
#else
  // The remainder is exact, and corrects the last bits.
  const float corrected = fma(fma(-estimate, b, a), 1.0f / b, estimate);
  return isfinite(corrected) && estimate != 0 ? corrected : estimate;
#endif
}

INLINE long checked(long index, long count, global int *fault) {
  if (index >= 0 && index < count) return index;
  atomic_or(fault, 1);
  return 0;
}

#if USES_HALVES
// float16 is only stored, which needs no extension. Its bits travel as ushort, so that a vector is one access.
#if HAS_PTX
INLINE float widen1(ushort bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
INLINE ushort narrow1(float value) {
  ushort bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#else
INLINE float widen1(ushort bits) { return vload_half(0, (private const half *)&bits); }
INLINE ushort narrow1(float value) {
  ushort bits;
  vstore_half_rte(value, 0, (private half *)&bits);
  return bits;
}
#endif
#define HALF_VECTORS(n, m)                                                                       \
  INLINE float##n widen##n(ushort##n bits) { return (float##n)(widen##m(bits.lo), widen##m(bits.hi)); } \
  INLINE ushort##n narrow##n(float##n x) { return (ushort##n)(narrow##m(x.lo), narrow##m(x.hi)); }
HALF_VECTORS(2, 1)
HALF_VECTORS(4, 2)
HALF_VECTORS(8, 4)
HALF_VECTORS(16, 8)
#endif

#if USES_IMAGES
constant sampler_t NEAREST = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;

INLINE int2 texel_at(uint position, uint width) { return (int2)(position / 4 % width, position / 4 / width); }

#define PICK(T)                                                                      \
  INLINE T pick_##T(T##4 texel, int position) {                                      \
    return position & 2 ? (position & 1 ? texel.w : texel.z) : (position & 1 ? texel.y : texel.x); \
  }
PICK(float)
PICK(int)
PICK(uint)
#endif
