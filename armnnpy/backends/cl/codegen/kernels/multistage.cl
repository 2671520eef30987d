// A large convolution on NVIDIA's tensor cores, for bytes and for float16. A work group's pixels and weights pass through
// local memory in STAGES stages, so that the copies into the next ones are under way while one is multiplied.
//
// A step is 64 bytes of each pixel's and each channel's terms, as four pieces of 16 bytes. A stage holds STAGE_STEPS of
// them, each as [BLOCK_ROWS][4 pieces] of pixels and then BLOCK_COLUMNS * 4 pieces of weights, which are packed in the
// order that lanes read them. So a warp always reads 32 adjacent pieces, and no two lanes share a bank.
//
// The weights are the instruction's left matrix. A lane then ends with LANES adjacent channels of two of every 8 pixels.

#define TERMS (TAPS * DEPTH)
#define WARP_COLUMNS (8 * LANES)
#define WIDE CEIL_DIV(COLUMNS, BLOCK_COLUMNS)
#define EIGHTS (WARP_ROWS / 8)
#define PIXEL_PIECES (BLOCK_ROWS * 4)
#define WEIGHT_PIECES (BLOCK_COLUMNS * 4)
#define STEP_PIECES (PIXEL_PIECES + WEIGHT_PIECES)
#define ROUNDS (STEPS / STAGE_STEPS)
#define FOR_OWN_PIECES(count)                                                                  \
  UNROLL for (uint n = 0, piece = id; n < CEIL_DIV(count, THREADS); n++, piece += THREADS) \
    if ((n + 1) * THREADS <= (count) || piece < (count))

// COPY starts a copy, END_STAGE closes a set of them, and AWAIT_STAGES waits until at most `open` sets are unfinished.
// The cache "ca" keeps what is read in the first level, and "cg" does not.
#if HAS_PTX
#define COPY(cache, to, from) \
  asm volatile("cp.async." #cache ".shared.global.L2::128B [%0], [%1], 16;" ::"r"((uint)(size_t)(to)), "l"(from) : "memory")
#define END_STAGE() asm volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_STAGES(open) asm volatile("cp.async.wait_group %0;" ::"n"(open) : "memory")
#else
#define COPY(cache, to, from) *(to) = *(const global uint4 *)(from)
#define END_STAGE()
#define AWAIT_STAGES(open)
#endif

INLINE void fill_stage(PARAMETERS, const Row *rows, uint left, uint round, uint id, local uint4 *stage) {
  if (round >= ROUNDS) {
    END_STAGE();  // an empty set, so that the count of open ones means the same in the last rounds
    return;
  }
  UNROLL for (uint s = 0, step = round * STAGE_STEPS; s < STAGE_STEPS; s++, step++, stage += STEP_PIECES) {
    const uint term = (step * 4 + id % 4) * PIECE, tap = TAPS > 1 ? term / DEPTH : 0;
    const bool exists = TERMS % (4 * PIECE) == 0 || term < TERMS;
    FOR_OWN_PIECES(PIXEL_PIECES) {
      const int position = position_of(rows[n], tap) + (int)(term - tap * DEPTH);
      if (!exists || !has_tap(rows[n], tap)) {
        stage[piece] = (uint4)((exists ? PADDING : 0) ^ SIGN_BITS);
      } else if (TAPS > 1) {  // the other taps read it again
        COPY(ca, stage + piece, SOURCE_TENSOR + position);
      } else {
        COPY(cg, stage + piece, SOURCE_TENSOR + position);
      }
    }
    const global uint4 *weights = (const global uint4 *)WEIGHTS_TENSOR + (step * WIDE * BLOCK_COLUMNS + left) * 4;
    FOR_OWN_PIECES(WEIGHT_PIECES) COPY(cg, stage + PIXEL_PIECES + piece, weights + piece);
  }
  END_STAGE();
}

INLINE void run(PARAMETERS, PLACE_PARAMETERS) {
  const uint top = block / WIDE * BLOCK_ROWS, left = block % WIDE * BLOCK_COLUMNS, lane = id % 32;
  const uint across = BLOCK_COLUMNS / WARP_COLUMNS;
  const uint own_top = id / 32 / across * WARP_ROWS, own_left = id / 32 % across * WARP_COLUMNS;
  local uint4(*stages)[STAGE_STEPS * STEP_PIECES] = (local uint4(*)[STAGE_STEPS * STEP_PIECES])scratch;

  // Rows past the end repeat the last one. They store its values again, which spares the epilogue a branch for each row.
  Row rows[CEIL_DIV(PIXEL_PIECES, THREADS)];
  UNROLL for (uint n = 0; n < CEIL_DIV(PIXEL_PIECES, THREADS); n++) {
    rows[n] = row_at(min(top + (n * THREADS + id) / 4, ROWS - 1u), top);
  }
  UNROLL for (uint round = 0; round < STAGES - 1; round++) fill_stage(ARGUMENTS, rows, left, round, id, stages[round]);

  SUM results[EIGHTS][LANES][2], source_sums[EIGHTS][2][2];
  UNROLL for (int i = 0; i < EIGHTS; i++) {
    UNROLL for (int j = 0; j < LANES; j++) results[i][j][0] = results[i][j][1] = 0;
    UNROLL for (int j = 0; j < 2; j++) source_sums[i][j][0] = source_sums[i][j][1] = 0;
  }

  KEEP_LOOP for (uint round = 0, current = 0, spent = STAGES - 1; round < ROUNDS; round++) {
    AWAIT_STAGES(STAGES - 2);
    barrier(CLK_LOCAL_MEM_FENCE);
    // With stages to spare, the copies start below, once the tensor cores have work to hide their addressing.
    if (STAGES == 2) fill_stage(ARGUMENTS, rows, left, round + 1, id, stages[spent]);
    UNROLL for (int s = 0; s < STAGE_STEPS; s++) {
      const local uint4 *step = stages[current] + s * STEP_PIECES + lane;
      uint4 x[EIGHTS], w[2][LANES / 2];
      UNROLL for (int j = 0; j < LANES / 2; j++) w[0][j] = step[PIXEL_PIECES + own_left * 4 + j * 64];
      UNROLL for (int i = 0; i < EIGHTS; i++) x[i] = step[own_top * 4 + i * 32] ^ SIGN_BITS;
      UNROLL for (int j = 0; j < LANES / 2; j++) w[1][j] = step[PIXEL_PIECES + own_left * 4 + j * 64 + 32];
      UNROLL for (int part = 0; part < 2; part++) {
        UNROLL for (int i = 0; i < EIGHTS; i++) {
          const uint2 b = part ? x[i].hi : x[i].lo;
          UNROLL for (int j = 0; j < LANES / 2; j++) {
            const uint4 a = w[part][j];
            MULTIPLY(results[i][2 * j], results[i][2 * j + 1], a.x, a.y, a.z, a.w, b.x, b.y);
          }
#if WEIGHT_OFFSET
          const uint ones = 0x01010101u;
          MULTIPLY(source_sums[i][0], source_sums[i][1], ones, ones, ones, ones, b.x, b.y);
#endif
        }
        if (STAGES > 2 && s == 0 && part == 0) fill_stage(ARGUMENTS, rows, left, round + STAGES - 1, id, stages[spent]);
      }
    }
    spent = current;
    current = current == STAGES - 1 ? 0 : current + 1;
  }

  const uint column = left + own_left + lane / 4 * LANES;
  if (COLUMNS % BLOCK_COLUMNS && column >= COLUMNS) return;
  UNROLL for (uint i = 0; i < EIGHTS; i++) {
    UNROLL for (uint k = 0; k < 2; k++) {
      const uint row = top + own_top + i * 8 + lane % 4 * 2 + k;
      SUM sums[LANES];
      UNROLL for (int j = 0; j < LANES; j++) sums[j] = results[i][j][k];
#if WEIGHT_OFFSET
      UNROLL for (int j = 0; j < LANES; j++) sums[j] += WEIGHT_OFFSET * source_sums[i][0][k];
#endif
      finish(ARGUMENTS, ROWS % BLOCK_ROWS ? min(row, ROWS - 1u) : row, column, sums);
    }
  }
}
