// The product of two computed matrices, for each of GROUPS pairs. A step loads STEP terms of each row.

INLINE void run(PARAMETERS, PLACE_PARAMETERS) {
  const Tile tile = own_tile(block, id);
  SUMS sums[TILE];
  UNROLL for (int quad = 0; quad < TILE; quad++) sums[quad] = 0;

  UNROLL_STEPS for (uint term = tile.share * STEP; term < STEPS * STEP; term += SPLIT * STEP) {
    SUM x[TILE_ROWS][STEP];
    UNROLL for (int i = 0; i < TILE_ROWS; i++) left(ARGUMENTS, tile.group, min(tile.row + i, ROWS - 1u), term, x[i]);
    UNROLL for (int k = 0; k < STEP; k++) {
      UNROLL for (int j = 0; j < QUADS; j++) {
        SUM w[4] = {0, 0, 0, 0};
        right(ARGUMENTS, tile.group, term + k, min(tile.column + j * QUAD_STEP, (COLUMNS - 1u) / 4 * 4), w);
        UNROLL for (int i = 0; i < TILE_ROWS; i++) sums[i * QUADS + j] += x[i][k] * (SUMS)(w[0], w[1], w[2], w[3]);
      }
    }
  }
  FINISH_TILE(tile, sums)
}
