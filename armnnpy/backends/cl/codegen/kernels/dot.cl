// sum + the dot product of two words of four signed bytes.

#if defined(DOT_ARM)
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#endif

INLINE int dot_bytes(uint a, uint b, int sum) {
#if defined(DOT_PTX)
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
#elif defined(DOT_KHR)
  return sum + dot_4x8packed_ss_int(a, b);
#elif defined(DOT_ARM)
  return sum + arm_dot(as_char4(a), as_char4(b));
#else
  const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
  return sum + products.x + products.y + products.z + products.w;
#endif
}
