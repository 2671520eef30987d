// The end of a matrix product. Each thread holds TILE_ROWS by QUADS vectors of four sums, and SPLIT threads
// hold shares of the same ones.

#define TILE (TILE_ROWS * QUADS)
#define SHARERS (THREADS / SPLIT)

typedef struct {
  uint group, row, column;  // of the thread's first sums
  uint top;                 // the work group's first row
  uint share, slot;         // which of the SPLIT it is, and which of the SHARERS
} Tile;

INLINE void finish_quad(PARAMETERS, const Tile *tile, uint quad, SUMS sums) {
  const uint row = tile->row + quad / QUADS * ROW_STEP, column = tile->column + quad % QUADS * QUAD_STEP;
  if (row < ROWS && column < COLUMNS) finish(ARGUMENTS, tile->group, row, column, sums);
}

#if SPLIT == 1
#define FINISH_TILE(tile, sums) \
  UNROLL for (uint quad = 0; quad < TILE; quad++) finish_quad(ARGUMENTS, &tile, quad, sums[quad]);
#else
// Shares are added in a fixed order, so results repeat.
#define FINISH_TILE(tile, sums)                                                               \
  local SUMS(*shares)[SPLIT][SHARERS] = (local SUMS(*)[SPLIT][SHARERS])scratch;               \
  UNROLL for (uint quad = 0; quad < TILE; quad++) shares[quad][tile.share][tile.slot] = sums[quad]; \
  barrier(CLK_LOCAL_MEM_FENCE);                                                               \
  UNROLL for (uint first = 0; first < TILE; first += SPLIT) {                                 \
    const uint quad = first + tile.share;                                                     \
    if (quad < TILE) {                                                                        \
      SUMS total = shares[quad][0][tile.slot];                                                \
      UNROLL for (uint share = 1; share < SPLIT; share++) total += shares[quad][share][tile.slot]; \
      finish_quad(ARGUMENTS, &tile, quad, total);                                              \
    }                                                                                         \
  }
#endif

#ifdef ACROSS
// A work group is ACROSS threads wide, SPLIT deep and DOWN tall. Neighbours take neighbouring columns and rows.
#define DOWN (SHARERS / ACROSS)

INLINE Tile own_tile(uint block, uint thread) {
  const uint across = thread % ACROSS, down = thread / (ACROSS * SPLIT);
  const uint wide = CEIL_DIV(COLUMNS, ACROSS * QUADS * 4), tall = CEIL_DIV(ROWS, DOWN * TILE_ROWS);
  const Tile tile = {
      GROUPS > 1 ? block / wide / tall : 0,
      (block / wide % tall * DOWN + down) * TILE_ROWS,
      block % wide * (ACROSS * QUADS * 4) + across * 4,
      block / wide % tall * DOWN * TILE_ROWS,
      thread / ACROSS % SPLIT,
      down * ACROSS + across,
  };
  return tile;
}
#endif
