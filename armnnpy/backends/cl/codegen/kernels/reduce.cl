// Runs the stages of fold.cl in turn, and stores what follows from them.

// Each stage has its own part of the local memory, after the staged rows.
#define RUN_STAGE(stage, T, totals, places) \
  fold##stage(ARGUMENTS, &thread, &results, (local T *)(scratch + totals), (local int *)(scratch + places));

INLINE void run(PARAMETERS, PLACE_PARAMETERS) {
  const uint sets = CEIL_DIV(KEPT, ACROSS * KEPT_LANES), set = block % sets, chunk = CHUNKS > 1 ? block / sets : 0;
  Thread thread;
  thread.across = IS_INNER ? id / ALONG : id % ACROSS;
  thread.along = IS_INNER ? id % ALONG : id / ACROSS;
#if IS_STAGED && ALONG == 1 && ACROSS % 128 == 0
  // Neighbouring threads take rows that are whole words apart, to read from different banks.
  const uint apart = CEIL_DIV(4, sizeof(*STAGED_SOURCE));
  thread.across = id / (32 * apart) * 32 * apart + id % 32 * apart + id / 32 % apart;
#endif
  const uint kept = (set * ACROSS + thread.across) * KEPT_LANES;
  // Threads past the end repeat the last output, and store nothing.
  thread.kept = min(kept, (KEPT - 1u) / KEPT_LANES * KEPT_LANES);
  thread.first = chunk * SPAN + thread.along * FOLDED_LANES;
  thread.end = min(chunk * SPAN + SPAN, (uint)COUNT);
  thread.row = scratch;

#if IS_STAGED
  // Short rows that vectors would straddle are first copied, as one run and as they are stored, to local memory.
#define PER_VECTOR (16 / (uint)sizeof(*STAGED_SOURCE))
#define ROUNDS CEIL_DIV(ACROSS * COUNT, THREADS * PER_VECTOR)
  const uint start = set * ACROSS * COUNT, length = min(ACROSS * COUNT, KEPT * COUNT - start);
  uint4 loaded[ROUNDS];
  UNROLL for (uint round = 0, v = id; round < ROUNDS; round++, v += THREADS) {
    if (v < length / PER_VECTOR) loaded[round] = ((global const uint4 *)(STAGED_SOURCE + start))[v];
  }
  UNROLL for (uint round = 0, v = id; round < ROUNDS; round++, v += THREADS) {
    if (v < length / PER_VECTOR) ((local uint4 *)scratch)[v] = loaded[round];
  }
  if (KEPT * COUNT % PER_VECTOR) {
    for (uint at = length / PER_VECTOR * PER_VECTOR + id; at < length; at += THREADS) {
      STAGED[at] = STAGED_SOURCE[start + at];
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  thread.row = scratch + (thread.kept - set * ACROSS) * COUNT * sizeof(*STAGED_SOURCE);
#endif

  Results results;
  STAGES
  if (kept >= KEPT) return;
#if KEEPS_SHAPE
  for (uint folded = thread.first; folded < COUNT; folded += ADVANCE) finish(ARGUMENTS, INDEX(kept, folded), &results);
#else
  if (thread.along == 0) FINISH(chunk, kept, &results);
#endif
}
