// Keeps an NVIDIA GPU busy for about 150 us. Its driver starts a kernel's timer before it hands the kernel over, so
// timed kernels are queued behind this one, and their times are the device's alone.

kernel void pause(void) {
  uint start, now;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(start));
  do {
    asm volatile("mov.u32 %0, %%clock;" : "=r"(now));
  } while (now - start < 300000);
}
