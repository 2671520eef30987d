// The rows of a pointwise convolution's matrix product, made by the depthwise convolution before it. A work group
// computes its own BLOCK_ROWS of them into local memory, PITCH elements apart.

#define TAPS 1
#define SETS (CHANNELS / LANES)
#define ITEMS (BLOCK_ROWS * SETS)

typedef int Row;

INLINE void prepare_rows(PARAMETERS, uint top, uint id, local uchar *scratch) {
  UNROLL_ITEMS for (uint first = 0; first < ITEMS; first += THREADS) {
    const uint item = min(first + id, ITEMS - 1u), row = item / SETS, channel = item % SETS * LANES;
    const uint pixel = min(top + row, PIXELS - 1u);
    SUMS sums;
    VALUE values[LANES];
    fold_windows(ARGUMENTS, pixel, channel, &sums);
    depthwise_epilogue(ARGUMENTS, pixel, channel, sums, values);
    if (first + id < ITEMS) KEEP(row * PITCH + channel, values)
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE Row row_at(uint pixel, uint top) { return (pixel - top) * PITCH; }
INLINE bool has_tap(Row row, uint tap) { return true; }
INLINE int position_of(Row row, uint tap) { return row; }
