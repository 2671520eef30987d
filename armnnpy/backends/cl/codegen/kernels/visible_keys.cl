// Finds the keys that a mask leaves to a work group's rows, so that attention can skip the tiles before and after them.

#define KEY_QUADS CEIL_DIV(KEYS, 4)

// The first visible key, and the end of them, rounded out to fours. It is all of them if some row sees none, since that
// row's weights then come from its hidden scores. The group's MASK_ROWS distinct rows start at `top`.
INLINE uint2 visible_keys(PARAMETERS, uint group, uint top, uint id, local uchar *scratch) {
  local uint *ends = (local uint *)scratch, *sees_any = ends + 2;
  for (uint word = id; word < 2 + MASK_ROWS; word += THREADS) ends[word] = word == 0 ? KEYS : 0;
  barrier(CLK_LOCAL_MEM_FENCE);

  uint low = KEYS, high = 0;
  UNROLL_SCAN for (uint item = id; item < MASK_ROWS * KEY_QUADS; item += THREADS) {
    const uint row = item / KEY_QUADS, key = item % KEY_QUADS * 4;
    int hidden[4] = {1, 1, 1, 1};
    is_hidden(ARGUMENTS, group, min(top + row, ROWS - 1u), key, hidden);
    if (!(hidden[0] & hidden[1] & hidden[2] & hidden[3])) {
      low = min(low, key);
      high = max(high, key + 4);
      sees_any[row] = 1;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint row = id; row < MASK_ROWS; row += THREADS) {
    if (!sees_any[row]) low = 0, high = KEYS;
  }
  if (low < high) atomic_min(ends, low), atomic_max(ends + 1, high);
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint2 found = (uint2)(ends[0], min(ends[1], (uint)KEYS));
  barrier(CLK_LOCAL_MEM_FENCE);  // the caller uses the same local memory
  return found;
}
