// NVIDIA's instructions that work on a whole warp, for bytes with IS_PACKED and else for float16.

#if IS_PACKED
#define INSTRUCTION "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32"
#define IN_OUT "+r"
#else
#define INSTRUCTION "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
#define IN_OUT "+f"
#endif

// Adds to two columns of an upper and a lower row.
#define MULTIPLY(upper, lower, a0, a1, a2, a3, b0, b1)                          \
  asm volatile(INSTRUCTION " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : IN_OUT((upper)[0]), IN_OUT((upper)[1]), IN_OUT((lower)[0]), IN_OUT((lower)[1]) \
               : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1))

// Takes the value of the lane whose number differs in these bits.
#define EXCHANGE(result, value, bits) \
  asm volatile("shfl.sync.bfly.b32 %0, %1, " #bits ", 31, -1;" : "=f"(result) : "f"(value))
