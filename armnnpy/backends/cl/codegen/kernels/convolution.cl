// Convolution as a matrix product in registers: rows are output pixels, and columns are output channels.
//
// A term is one element, or with IS_PACKED a word of four bytes. A step loads STEP terms of each row.
// The weights are [GROUPS][STEPS][STEP][WIDTH], with WIDTH a multiple of four.

#define WIDTH (CEIL_DIV(COLUMNS, 4) * 4)
#define TAP_STEPS (STEPS / TAPS)

#if IS_PACKED
#define ADD_PRODUCTS(sums, x, w)                                            \
  sums = (int4)(dot_bytes(x, w.s0, sums.s0), dot_bytes(x, w.s1, sums.s1), \
                dot_bytes(x, w.s2, sums.s2), dot_bytes(x, w.s3, sums.s3))
#else
#define ADD_PRODUCTS(sums, x, w) sums += x * w
#endif

INLINE void run(PARAMETERS, PLACE_PARAMETERS) {
  const Tile tile = own_tile(block, id);
  prepare_rows(ARGUMENTS, tile.top, id, scratch);
  // Threads past an edge repeat the last row or columns, and store nothing.
  Row rows[TILE_ROWS];
  uint columns[QUADS];
  UNROLL for (int i = 0; i < TILE_ROWS; i++) rows[i] = row_at(min(tile.row + i, ROWS - 1u), tile.top);
  UNROLL for (int j = 0; j < QUADS; j++) columns[j] = min(tile.column + j * QUAD_STEP, WIDTH - 4u);

  SUMS sums[TILE];
  int source_sums[TILE_ROWS];
  UNROLL for (int quad = 0; quad < TILE; quad++) sums[quad] = 0;
  UNROLL for (int i = 0; i < TILE_ROWS; i++) source_sums[i] = 0;

  // Several steps are loaded before the first is used, to hide the memory's delay.
  KEEP_LOOP for (uint first = 0; first < STEPS; first += SPLIT * AHEAD) {
    TERM x[AHEAD][TILE_ROWS][STEP];
    JOIN(TERM, 4) w[AHEAD][STEP][QUADS];
    UNROLL for (int s = 0; s < AHEAD; s++) {
      const uint step = first + s * SPLIT + tile.share;
      const uint tap = TAPS == 1 ? 0 : (TAP_STEPS % (SPLIT * AHEAD) ? step : first) / TAP_STEPS;
      const uint channel = ((tile.group - tap) * TAP_STEPS + step) * STEP * (IS_PACKED ? 4 : 1);
      const bool exists = STEPS % (SPLIT * AHEAD) == 0 || step < STEPS;
      UNROLL for (int i = 0; i < TILE_ROWS; i++) {
        TERMS_VECTOR loaded = exists ? PADDING : 0;
        if (exists && has_tap(rows[i], tap)) loaded = SOURCE(position_of(rows[i], tap) + (int)channel);
        SPREAD(x[s][i], loaded);
      }
      UNROLL for (int k = 0; k < STEP; k++) {
        UNROLL for (int j = 0; j < QUADS; j++) {
          w[s][k][j] = 0;
          if (exists) w[s][k][j] = WEIGHTS((int)(((tile.group * STEPS + step) * STEP + k) * WIDTH + columns[j]));
        }
      }
    }
    UNROLL for (int s = 0; s < AHEAD; s++) {
      UNROLL for (int k = 0; k < STEP; k++) {
        UNROLL for (int i = 0; i < TILE_ROWS; i++) {
          UNROLL for (int j = 0; j < QUADS; j++) ADD_PRODUCTS(sums[i * QUADS + j], x[s][i][k], w[s][k][j]);
#if WEIGHT_OFFSET
          source_sums[i] = dot_bytes(x[s][i][k], 0x01010101, source_sums[i]);
#endif
        }
      }
    }
  }
#if WEIGHT_OFFSET
  UNROLL for (int quad = 0; quad < TILE; quad++) sums[quad] += WEIGHT_OFFSET * source_sums[quad / QUADS];
#endif
  FINISH_TILE(tile, sums)
}
