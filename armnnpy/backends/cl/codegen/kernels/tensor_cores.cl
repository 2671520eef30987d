// Convolution on NVIDIA's tensor cores, for bytes and for float16. A warp multiplies TILE_ROWS * 8 pixels by
// QUADS * 16 channels, straight from memory.
//
// The order of a sum's terms is free, so each lane takes a piece of STEP adjacent words in one load, and four
// lanes' pieces make a step. The weights are [STEPS][WIDTH][4 pieces], in the same order.
//
// With IS_GATHERED the source has no such words, as in a first layer of three channels, and a piece is put together
// from elements. They come from one line: LINE_TAPS taps that are adjacent in memory, padded to whole pieces.

#define WIDTH (CEIL_DIV(COLUMNS, 16) * 16)
#define TERMS (TAPS * DEPTH)
#define LINE_ROOM (CEIL_DIV(LINE_TAPS * DEPTH, PIECE) * PIECE)
#define WARPS_DOWN (THREADS / 32 / SPLIT / WARPS_ACROSS)

INLINE bool has_element(Row row, uint line, uint element) {
#if LINE_TAPS == 1
  return has_tap(row, line);
#else
  return !IS_PADDED || ((uint)(row.y + line * DILATION_Y) < IN_H && row.x * DEPTH + element < IN_W * DEPTH);
#endif
}

// The piece of a row that starts at this term.
INLINE void load_piece(PARAMETERS, local uchar *scratch, Row row, uint term, uint *words) {
#if IS_GATHERED
  UNROLL for (int k = 0; k < STEP; k++) words[k] = 0;
  const uint line = term / LINE_ROOM, first = term % LINE_ROOM;
  const int start = position_of(row, line * LINE_TAPS);
  UNROLL for (uint k = 0; k < PIECE; k++) {
    const bool exists = line < TAPS / LINE_TAPS && first + k < LINE_TAPS * DEPTH;
    uint element = exists ? PADDING : 0;
    if (exists && has_element(row, line, first + k)) element = SOURCE(start + (int)(first + k));
    words[k * STEP / PIECE] |= element << (k * STEP % PIECE * 32 / PIECE);
  }
#else
  const uint tap = TAPS > 1 ? term / DEPTH : 0;
  const bool exists = TERMS % (4 * PIECE * SPLIT * AHEAD) == 0 || term < TERMS;
  TERMS_VECTOR loaded = exists ? PADDING : 0;
  if (exists && has_tap(row, tap)) loaded = SOURCE(position_of(row, tap) + (int)(term - tap * DEPTH));
  SPREAD(words, loaded);
#endif
}

INLINE void run(PARAMETERS, PLACE_PARAMETERS) {
  const uint lane = id % 32, warp = id / 32, line = lane / 4, quarter = lane % 4;
  const uint wide = CEIL_DIV(COLUMNS, WARPS_ACROSS * QUADS * 16), place = warp / SPLIT;
  const uint first_column = (block % wide * WARPS_ACROSS + place % WARPS_ACROSS) * (QUADS * 16);
  const uint top = block / wide * WARPS_DOWN * TILE_ROWS * 8, first_row = top + place / WARPS_ACROSS * TILE_ROWS * 8;
  const Tile tile = {0, first_row + line, first_column + quarter * 4, top, warp % SPLIT, place * 32 + lane};
  prepare_rows(ARGUMENTS, top, id, scratch);

  Row rows[TILE_ROWS];
  uint columns[QUADS];
  UNROLL for (int i = 0; i < TILE_ROWS; i++) rows[i] = row_at(min(tile.row + i * 8, ROWS - 1u), top);
  // Two instructions share 16 columns so that each lane ends with four adjacent ones.
  UNROLL for (int j = 0; j < QUADS; j++) columns[j] = min(first_column + j * 16, WIDTH - 16u) + line / 2 * 4 + line % 2;

  SUM results[TILE_ROWS][QUADS * 4], source_sums[TILE_ROWS][2];
  UNROLL for (int i = 0; i < TILE_ROWS; i++) {
    UNROLL for (int j = 0; j < QUADS * 4; j++) results[i][j] = 0;
    source_sums[i][0] = source_sums[i][1] = 0;
  }

  // Several steps are loaded before the first is used, to hide the memory's delay.
  KEEP_LOOP for (uint first = 0; first < STEPS; first += SPLIT * AHEAD) {
    uint x[AHEAD][TILE_ROWS][STEP], w[AHEAD][QUADS * 2][STEP];
    UNROLL for (int s = 0; s < AHEAD; s++) {
      const uint step = first + s * SPLIT + tile.share, term = (step * 4 + quarter) * PIECE;
      const bool exists = STEPS % (SPLIT * AHEAD) == 0 || step < STEPS;
      UNROLL for (int i = 0; i < TILE_ROWS; i++) load_piece(ARGUMENTS, scratch, rows[i], term, x[s][i]);
      UNROLL for (int j = 0; j < QUADS * 2; j++) {
        TERMS_VECTOR loaded = 0;
        if (exists) loaded = WEIGHTS(((step * WIDTH + columns[j / 2] + j % 2 * 2) * 4 + quarter) * PIECE);
        SPREAD(w[s][j], loaded);
      }
    }
    UNROLL for (int s = 0; s < AHEAD; s++) {
      UNROLL for (int k = 0; k < STEP; k += 2) {
        UNROLL for (int i = 0; i < TILE_ROWS; i += 2) {
          const uint a0 = x[s][i][k], a1 = x[s][i + 1][k], a2 = x[s][i][k + 1], a3 = x[s][i + 1][k + 1];
          UNROLL for (int j = 0; j < QUADS * 2; j++) {
            MULTIPLY(results[i] + 2 * j, results[i + 1] + 2 * j, a0, a1, a2, a3, w[s][j][k], w[s][j][k + 1]);
          }
#if WEIGHT_OFFSET
          MULTIPLY(source_sums[i], source_sums[i + 1], a0, a1, a2, a3, 0x01010101u, 0x01010101u);
#endif
        }
      }
    }
  }

  SUMS sums[TILE];
  UNROLL for (int quad = 0; quad < TILE; quad++) {
    const int i = quad / QUADS, j = quad % QUADS * 4;
    sums[quad] = (SUMS)(results[i][j], results[i][j + 1], results[i][j + 2], results[i][j + 3]);
#if WEIGHT_OFFSET
    sums[quad] += WEIGHT_OFFSET * source_sums[i][0];
#endif
  }
  FINISH_TILE(tile, sums)
}
