// Several independent maps as one kernel. Each has its own range of blocks.

#define MAP(function, first_block, count, lanes)                          \
  if (block >= first_block) {                                             \
    const uint item = (block - first_block) * THREADS + id;               \
    if (item < CEIL_DIV(count, lanes)) function(ARGUMENTS, item * lanes); \
    return;                                                               \
  }

INLINE void run(PARAMETERS, PLACE_PARAMETERS) { MAPS }
