// Float rows times integer weights of BITS bits, as they are stored. Each work group first quantizes its BLOCK_ROWS rows
// into local memory, which takes less time than waiting for another kernel to do it.
//
// ALONG threads share a column, and take turns at its PIECES: runs of WORDS words, each within one block of scales.
// A group makes TURNS sets of columns, one after another.

#define FIELDS (8 / BITS)
#define PIECE (4 * WORDS * FIELDS)
#define ROOM (PIECES * PIECE)
#define ACROSS (THREADS / ALONG)
#define ROW_THREADS (THREADS / BLOCK_ROWS)
#define FAN (ROW_THREADS > 16 ? 16 : ROW_THREADS)

// One field of each byte, in its highest bits: the signed integer times 1 << (8 - BITS).
#define FIELD(word, field) ((word) << (8 - BITS * ((field) + 1)) & (0xff00u >> BITS & 0xff) * 0x01010101u)

// The lowest and the highest. Both keep a NaN.
INLINE float2 widened(float2 range, float2 other) {
  return (float2)(other.x < range.x || isnan(other.x) ? other.x : range.x,
                  other.y > range.y || isnan(other.y) ? other.y : range.y);
}

#define FOR_TERMS(count) \
  UNROLL_LOADS for (uint n = 0, term = 4 * place; n < CEIL_DIV(count, 4 * ROW_THREADS); n++, term += 4 * ROW_THREADS)

// Gives each of a row's threads the combination of all their values, in a fixed order.
#define COMBINE_ROW(value, combined, slots)                                                                \
  slots[id] = value;                                                                                       \
  barrier(CLK_LOCAL_MEM_FENCE);                                                                            \
  if (place < FAN) {                                                                                       \
    UNROLL for (uint other = FAN; other < ROW_THREADS; other += FAN) value = combined(value, slots[id + other]); \
    slots[THREADS + id] = value;                                                                           \
  }                                                                                                        \
  barrier(CLK_LOCAL_MEM_FENCE);                                                                            \
  value = slots[THREADS + id - place];                                                                     \
  UNROLL for (uint other = 1; other < FAN; other++) value = combined(value, slots[THREADS + id - place + other]);
#define ADDED(a, b) ((a) + (b))

// Leaves the steps in the order in which a word's fields meet them, and each row's scale and zero point.
INLINE void quantize_rows(PARAMETERS, uint top, uint id, local char *steps, local float2 *scalings, local float2 *slots) {
  const uint own = id / ROW_THREADS, place = id % ROW_THREADS, row = min(top + own, ROWS - 1u);
  float2 total = 0, range = 0;
#if HAS_TERM
  FOR_TERMS(DEPTH) {
    float x[4] = {0, 0, 0, 0};
    if (term < DEPTH) term_of(ARGUMENTS, row, term, x);
    total.x += (x[0] + x[1]) + (x[2] + x[3]);
  }
  COMBINE_ROW(total, ADDED, slots)
#endif
  FOR_TERMS(DEPTH) {
    float x[4] = {0, 0, 0, 0};
    if (term < DEPTH) source_of(ARGUMENTS, row, term, (float4)(0, 0, total), x);
    UNROLL for (int k = 0; k < 4; k++) range = widened(range, x[k]);
  }
  COMBINE_ROW(range, widened, slots)

  float scale, factor, zero;
  scale_of(ARGUMENTS, row, 0, range.xyxy, &scale);
  factor_of(ARGUMENTS, row, 0, range.xyxy, &factor);
  zero_of(ARGUMENTS, row, 0, range.xyxy, &zero);
  if (place == 0) scalings[own] = (float2)(scale, zero);
  FOR_TERMS(ROOM) {
    int x[4] = {0, 0, 0, 0};
    if (term < DEPTH) step_of(ARGUMENTS, row, term, (float4)(factor, zero, total), x);
    if (term < ROOM) {
      const uint inside = term % (4 * FIELDS), first = own * ROOM + term - inside + inside / FIELDS;
      UNROLL for (uint k = 0; k < 4; k++) steps[first + k % FIELDS * 4 + k / FIELDS] = x[k];
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE void load_pieces(PARAMETERS, uint column, uint first, uint (*words)[WORDS], float *scales) {
  column = min(column, COLUMNS - 1u);
  UNROLL for (uint s = 0, piece = first; s < AHEAD; s++, piece += ALONG) {
    const uint nearest = min(piece, PIECES - 1u);
    const WORDS_VECTOR loaded = WEIGHTS((column * PIECES + nearest) * (4 * WORDS));
    SPREAD(words[s], loaded);
    scales[s] = SCALE(column * BLOCKS + nearest / (PIECES / BLOCKS));
  }
}

INLINE void run(PARAMETERS, PLACE_PARAMETERS) {
  const uint wide = CEIL_DIV(COLUMNS, TURNS * ACROSS), top = block / wide * BLOCK_ROWS, along = id % ALONG;
  local char *steps = (local char *)scratch;
  local float2 *slots = (local float2 *)(steps + BLOCK_ROWS * ROOM), *scalings = slots + 2 * THREADS;
  local SUM *shares = (local SUM *)(scalings + BLOCK_ROWS);

  // The first weights are on their way while the rows are quantized.
  uint column = block % wide * TURNS * ACROSS + id / ALONG, words[AHEAD][WORDS];
  float scales[AHEAD];
  load_pieces(ARGUMENTS, column, along, words, scales);
  quantize_rows(ARGUMENTS, top, id, steps, scalings, slots);

  KEEP_LOOP for (uint turn = 0; turn < TURNS; turn++, column += ACROSS) {
    const float first_scale = scales[0];
    SUM sums[BLOCK_ROWS];
    UNROLL for (int i = 0; i < BLOCK_ROWS; i++) sums[i] = 0;
    KEEP_LOOP for (uint first = 0; first < PIECES; first += AHEAD * ALONG) {
      if (first) load_pieces(ARGUMENTS, column, first + along, words, scales);
      UNROLL for (uint s = 0, piece = first + along; s < AHEAD; s++, piece += ALONG) {
        if (PIECES % (AHEAD * ALONG) && piece >= PIECES) break;
        int total = 0;
        UNROLL for (int k = 0; k < PIECE / 4 && IS_ASYMMETRIC; k++) {
          total = dot_bytes(0x01010101u, FIELD(words[s][k / FIELDS], k % FIELDS), total);
        }
        UNROLL for (int i = 0; i < BLOCK_ROWS; i++) {
          int sum = -total * (int)scalings[i].y;
          UNROLL for (int k = 0; k < PIECE / 4; k += 4) {
            const uint4 loaded = *(local uint4 *)(steps + i * ROOM + piece * PIECE + 4 * k);
            const uint x[4] = {loaded.x, loaded.y, loaded.z, loaded.w};
            UNROLL for (int j = k; j < k + 4; j++) sum = dot_bytes(x[j - k], FIELD(words[s][j / FIELDS], j % FIELDS), sum);
          }
          sums[i] += (sum >> (8 - BITS)) * PIECE_FACTOR(scales[s]);
        }
      }
    }
    if (turn + 1 < TURNS) load_pieces(ARGUMENTS, column + ACROSS, along, words, scales);

    // Shares are added in a fixed order, so results repeat.
    UNROLL for (int i = 0; i < BLOCK_ROWS; i++) shares[i * THREADS + id] = sums[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = along; i < BLOCK_ROWS; i += ALONG) {
      SUM total = 0;
      UNROLL for (uint other = 0; other < ALONG; other++) total += shares[i * THREADS + id - along + other];
      const float real = multiply(total, multiply(scalings[i].x, BLOCKS == 1 ? first_scale : 1));
      if (top + i < ROWS && column < COLUMNS) finish(ARGUMENTS, top + i, column, real);
    }
    if (TURNS > 1) barrier(CLK_LOCAL_MEM_FENCE);
  }
}
