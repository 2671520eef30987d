// Depthwise convolution and pooling. A thread makes LANES channels of RUN pixels that are side by side.

#define RUNS CEIL_DIV(OUT_W, RUN)
#define SETS (CHANNELS / LANES)

INLINE void run(PARAMETERS, PLACE_PARAMETERS) {
  const uint item = block * THREADS + id;
  if (item >= PIXELS / OUT_W * RUNS * SETS) return;
  const uint channel = item % SETS * LANES, x = item / SETS % RUNS * RUN, pixel = item / SETS / RUNS * OUT_W + x;
  SUMS sums[RUN];
  fold_windows(ARGUMENTS, pixel, channel, sums);
  UNROLL for (int i = 0; i < RUN; i++) {
    if (OUT_W % RUN == 0 || x + i < OUT_W) finish(ARGUMENTS, pixel + i, channel, sums[i]);
  }
}
