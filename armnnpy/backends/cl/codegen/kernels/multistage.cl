// A large convolution on NVIDIA's tensor cores, for bytes and for float16. A work group's pixels and weights pass through
// local memory in STAGES stages, so that the copies into the next ones are under way while one is multiplied.
//
// A stage holds one step: 64 bytes of each pixel's and each channel's terms, as four pieces of 16 bytes. It has
// [BLOCK_ROWS][4 pieces] of pixels and then BLOCK_COLUMNS * 4 pieces of weights, which are packed in the order that lanes
// read them. So a warp always reads 32 adjacent pieces, and no two lanes share a bank.
//
// The weights are the instruction's left matrix. A lane then ends with LANES adjacent channels of two of every 8 pixels.

#define TERMS (TAPS * DEPTH)
#define WARP_COLUMNS (8 * LANES)
#define WIDE CEIL_DIV(COLUMNS, BLOCK_COLUMNS)
#define EIGHTS (WARP_ROWS / 8)
#define ONES 0x01010101u
#define PIXEL_PIECES (BLOCK_ROWS * 4)
#define WEIGHT_PIECES (BLOCK_COLUMNS * 4)

// A loop in which `piece` is the `n`th that this thread copies. In the last turn, only some threads have one.
#define FOR_OWN_PIECES(count) UNROLL for (uint n = 0, piece = id; n < CEIL_DIV(count, THREADS); n++, piece += THREADS)
#define HAS_PIECE(count) ((n + 1) * THREADS <= (count) || piece < (count))

typedef struct {
  uint4 pixels[PIXEL_PIECES], weights[WEIGHT_PIECES];
} Stage;

// COPY_IF starts a copy, END_STAGE closes a set of them, and AWAIT_STAGES waits until at most `open` sets are unfinished.
// A branch around each copy would keep the compiler from mixing them with the multiplications.
#if HAS_PTX
#define COPY_IF(wanted, to, from)                                                                           \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async.ca.shared.global [%0], [%1], 16; }" \
               ::"r"((uint)(size_t)(to)), "l"(from), "r"((int)(wanted)) : "memory")
#define END_STAGE() asm volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_STAGES(open) asm volatile("cp.async.wait_group %0;" ::"n"(open) : "memory")
#else
#define COPY_IF(wanted, to, from) if (wanted) *(to) = *(const global uint4 *)(from)
#define END_STAGE()
#define AWAIT_STAGES(open)
#endif

// Past the last step it closes an empty set, so that the count of open ones keeps its meaning.
INLINE void fill_stage(PARAMETERS, const Row *rows, uint left, uint step, uint id, local Stage *stage) {
  const uint term = (step * 4 + id % 4) * PIECE, tap = TAPS > 1 ? term / DEPTH : 0;
  const bool is_step = step < STEPS, exists = TERMS % (4 * PIECE) == 0 || term < TERMS;
  FOR_OWN_PIECES(PIXEL_PIECES) {
    const bool is_padding = is_step & HAS_PIECE(PIXEL_PIECES) & !(exists & has_tap(rows[n], tap));
    if (is_padding) stage->pixels[piece] = (uint4)((exists ? PADDING : 0) ^ SIGN_BITS);
  }
  FOR_OWN_PIECES(PIXEL_PIECES) {
    const bool is_read = is_step & HAS_PIECE(PIXEL_PIECES) & exists & has_tap(rows[n], tap);
    COPY_IF(is_read, stage->pixels + piece, SOURCE_TENSOR + (position_of(rows[n], tap) + (int)(term - tap * DEPTH)));
  }
  const global uint4 *weights = (const global uint4 *)WEIGHTS_TENSOR + (step * WIDE * BLOCK_COLUMNS + left) * 4;
  FOR_OWN_PIECES(WEIGHT_PIECES) COPY_IF(is_step & HAS_PIECE(WEIGHT_PIECES), stage->weights + piece, weights + piece);
  END_STAGE();
}

// A step takes two instructions, for the early and the late half of each piece.
#define LOAD_PIXELS() \
  UNROLL for (int i = 0; i < EIGHTS; i++) pixels[i] = (stage->pixels + own_top * 4 + lane)[i * 32] ^ SIGN_BITS;
#define LOAD_WEIGHTS(a, is_late) \
  UNROLL for (int j = 0; j < LANES / 2; j++) a[j] = (stage->weights + own_left * 4 + lane)[j * 64 + is_late * 32];
#define MULTIPLY_HALF(a, b)                                                                               \
  UNROLL for (int i = 0; i < EIGHTS; i++) {                                                               \
    UNROLL for (int j = 0; j < LANES / 2; j++) {                                                          \
      MULTIPLY(results[i][2 * j], results[i][2 * j + 1], a[j].x, a[j].y, a[j].z, a[j].w, b[i].x, b[i].y); \
    }                                                                                                     \
    if (WEIGHT_OFFSET) MULTIPLY(source_sums[i][0], source_sums[i][1], ONES, ONES, ONES, ONES, b[i].x, b[i].y); \
  }

INLINE void run(PARAMETERS, PLACE_PARAMETERS) {
  const uint top = block / WIDE * BLOCK_ROWS, left = block % WIDE * BLOCK_COLUMNS, lane = id % 32;
  const uint across = BLOCK_COLUMNS / WARP_COLUMNS;
  const uint own_top = id / 32 / across * WARP_ROWS, own_left = id / 32 % across * WARP_COLUMNS;
  local Stage *const stages = (local Stage *)scratch, *stage = stages;

  // Rows past the end repeat the last one. They store its values again, which spares the epilogue a branch for each row.
  Row rows[CEIL_DIV(PIXEL_PIECES, THREADS)];
  FOR_OWN_PIECES(PIXEL_PIECES) rows[n] = row_at(min(top + piece / 4, ROWS - 1u), top);
  UNROLL for (uint step = 0; step < STAGES; step++) fill_stage(ARGUMENTS, rows, left, step, id, stages + step);

  SUM results[EIGHTS][LANES][2], source_sums[EIGHTS][2][2];
  UNROLL for (int i = 0; i < EIGHTS; i++) {
    UNROLL for (int j = 0; j < LANES; j++) results[i][j][0] = results[i][j][1] = 0;
    UNROLL for (int j = 0; j < 2; j++) source_sums[i][j][0] = source_sums[i][j][1] = 0;
  }

  // Each half's operands are loaded during the multiplications of the half before it.
  uint4 pixels[EIGHTS], early_weights[LANES / 2], late_weights[LANES / 2];
  AWAIT_STAGES(STAGES - 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  LOAD_PIXELS()
  LOAD_WEIGHTS(early_weights, 0)
  _Pragma("unroll 2") for (uint step = 0; step < STEPS; step++) {
    uint2 early_pixels[EIGHTS], late_pixels[EIGHTS];
    UNROLL for (int i = 0; i < EIGHTS; i++) early_pixels[i] = pixels[i].lo, late_pixels[i] = pixels[i].hi;
    LOAD_WEIGHTS(late_weights, 1)
    MULTIPLY_HALF(early_weights, early_pixels)
    if (STAGES > 1) {
      AWAIT_STAGES(STAGES > 1 ? STAGES - 2 : 0);  // dead code too must not hold a negative count
      barrier(CLK_LOCAL_MEM_FENCE);
      local Stage *spent = stage;
      stage = stage == stages + STAGES - 1 ? stages : stage + 1;
      LOAD_PIXELS()
      LOAD_WEIGHTS(early_weights, 0)
      fill_stage(ARGUMENTS, rows, left, step + STAGES, id, spent);
    }
    MULTIPLY_HALF(late_weights, late_pixels)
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
