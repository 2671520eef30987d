// Attention that never stores its scores: a work group takes some rows through the keys, a tile at a time, and rescales
// what it has summed whenever a row's peak rises.
//
// The group is DOWN by ACROSS threads. Each has TILE_ROWS rows, four of a tile's keys, and QUADS vectors of four output
// columns. With CHUNKS above 1, a group sees only SPAN keys, and stores its peaks and sums for a later kernel to merge.
// With SKIPS_KEYS, the chunks take turns at the tiles instead, so that they share whatever part the mask leaves visible.

#define DOWN (THREADS / ACROSS)
#define BLOCK_ROWS (DOWN * TILE_ROWS)
#define TILE_KEYS (4 * ACROSS)
#define ADVANCE (SKIPS_KEYS ? CHUNKS * TILE_KEYS : TILE_KEYS)
#define QUADS CEIL_DIV(WIDTH, 4 * ACROSS)
#define DEPTH_ROOM (CEIL_DIV(DEPTH, 4) * 4)
#define WIDTH_ROOM (CEIL_DIV(WIDTH, 4) * 4)

// A tile of keys is kept as [depth][key], and then one of values as [key][column]. Spare floats spread the banks.
#define KEY_PITCH (TILE_KEYS + 4)
#define VALUE_PITCH (WIDTH_ROOM + 4)

// Each thread fetches vectors of four, which run along the keys if memory does, and else along the other axis.
#define FETCHES(room) CEIL_DIV(TILE_KEYS * (room) / 4, THREADS)
#define FOR_FETCHES(room, along_keys)                                                      \
  UNROLL for (uint n = 0, item = id, key, other; n < FETCHES(room); n++, item += THREADS) \
    if (key = along_keys ? item % ACROSS * 4 : item / ((room) / 4),                        \
        other = along_keys ? item / ACROSS : item % ((room) / 4) * 4, item < TILE_KEYS * (room) / 4)
#define FETCH(function, fetched, room, size, along_keys, first)                                        \
  FOR_FETCHES(room, along_keys) {                                                                      \
    UNROLL for (int k = 0; k < 4; k++) fetched[n][k] = 0;                                              \
    if (first + key < end && other < size) {                                                           \
      function(ARGUMENTS, group, along_keys ? other : first + key, along_keys ? first + key : other, fetched[n]); \
    }                                                                                                  \
  }
#define KEEP(fetched, room, along_keys, key_step, other_step)                                    \
  FOR_FETCHES(room, along_keys) {                                                                \
    UNROLL for (int k = 0; k < 4; k++) {                                                         \
      tile[(key + k * along_keys) * key_step + (other + k * !along_keys) * other_step] = fetched[n][k]; \
    }                                                                                            \
  }

INLINE float4 quad_at(const local float *place) { return *(const local float4 *)place; }

INLINE void run(PARAMETERS, PLACE_PARAMETERS) {
  const uint tall = CEIL_DIV(ROWS, BLOCK_ROWS), chunk = block % CHUNKS, group = block / CHUNKS / tall;
  const uint across = id % ACROSS, own = id / ACROSS * TILE_ROWS, top = block / CHUNKS % tall * BLOCK_ROWS + own;
#if SKIPS_KEYS
  const uint2 visible = visible_keys(ARGUMENTS, group, top - own, id, scratch);
  const uint skipped = visible.x / TILE_KEYS, end = visible.y;
  const uint start = (skipped + (chunk + CHUNKS - skipped % CHUNKS) % CHUNKS) * TILE_KEYS;
#else
  const uint start = chunk * SPAN, end = min(start + SPAN, (uint)KEYS);
#endif
  const bool has_rows = ROWS % BLOCK_ROWS == 0 || top < ROWS;
  local float *tile = (local float *)scratch;
  local float *weights = tile + TILE_FLOATS + own * KEY_PITCH;
  local float *shared = tile + TILE_FLOATS + BLOCK_ROWS * KEY_PITCH + own * ACROSS;

  float peaks[TILE_ROWS], totals[TILE_ROWS], keys[FETCHES(DEPTH_ROOM)][4], values[FETCHES(WIDTH_ROOM)][4];
  float4 sums[TILE_ROWS][QUADS];
  UNROLL for (int i = 0; i < TILE_ROWS; i++) {
    peaks[i] = -INFINITY;
    totals[i] = 0;
    UNROLL for (int j = 0; j < QUADS; j++) sums[i][j] = 0;
  }

  FETCH(key_of, keys, DEPTH_ROOM, DEPTH, KEY_ALONG_KEYS, start)
  KEEP_LOOP for (uint first = start; first < end; first += ADVANCE) {
    FETCH(value_of, values, WIDTH_ROOM, WIDTH, VALUE_ALONG_KEYS, first)
    KEEP(keys, DEPTH_ROOM, KEY_ALONG_KEYS, 1, KEY_PITCH)
    barrier(CLK_LOCAL_MEM_FENCE);

    float scores[TILE_ROWS][4];
    if (has_rows) {
      float4 products[TILE_ROWS];
      UNROLL for (int i = 0; i < TILE_ROWS; i++) products[i] = 0;
      UNROLL_STEPS for (uint term = 0; term < DEPTH; term += 4) {
        UNROLL for (int i = 0; i < TILE_ROWS; i++) {
          float x[4] = {0, 0, 0, 0};
          query_of(ARGUMENTS, group, min(top + i, ROWS - 1u), term, x);
          UNROLL for (int k = 0; k < 4; k++) products[i] += x[k] * quad_at(tile + (term + k) * KEY_PITCH + across * 4);
        }
      }
      UNROLL for (int i = 0; i < TILE_ROWS; i++) {
        const uint key = first + across * 4;
        UNROLL for (int k = 0; k < 4; k++) scores[i][k] = -INFINITY;
        if (key < end) score_of(ARGUMENTS, group, min(top + i, ROWS - 1u), key, products[i], scores[i]);
        shared[i * ACROSS + across] = fmax(fmax(scores[i][0], scores[i][1]), fmax(scores[i][2], scores[i][3]));
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    KEEP(values, WIDTH_ROOM, VALUE_ALONG_KEYS, VALUE_PITCH, 1)
    if (SPAN > TILE_KEYS) { FETCH(key_of, keys, DEPTH_ROOM, DEPTH, KEY_ALONG_KEYS, first + ADVANCE) }
    if (has_rows) {
      UNROLL for (int i = 0; i < TILE_ROWS; i++) {
        float peak = peaks[i];
        UNROLL for (int other = 0; other < ACROSS; other++) peak = fmax(peak, shared[i * ACROSS + other]);
        const float shift = peak == -INFINITY ? 0 : peak, fading = exp(peaks[i] - shift);
        const float4 powers = exp((float4)(scores[i][0], scores[i][1], scores[i][2], scores[i][3]) - shift);
        *(local float4 *)(weights + i * KEY_PITCH + across * 4) = powers;
        peaks[i] = peak;
        totals[i] = totals[i] * fading + ((powers.x + powers.y) + (powers.z + powers.w));
        UNROLL for (int j = 0; j < QUADS; j++) sums[i][j] *= fading;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (has_rows) {
      UNROLL_STEPS for (uint key = 0; key < TILE_KEYS; key += 4) {
        UNROLL for (int j = 0; j < QUADS; j++) {
          const local float *value = tile + key * VALUE_PITCH + min((j * ACROSS + across) * 4, WIDTH_ROOM - 4u);
          UNROLL for (int i = 0; i < TILE_ROWS; i++) {
            const float4 w = quad_at(weights + i * KEY_PITCH + key);
            sums[i][j] += w.x * quad_at(value) + w.y * quad_at(value + VALUE_PITCH) +
                          w.z * quad_at(value + 2 * VALUE_PITCH) + w.w * quad_at(value + 3 * VALUE_PITCH);
          }
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  UNROLL for (int i = 0; i < TILE_ROWS; i++) shared[i * ACROSS + across] = totals[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int i = 0; i < TILE_ROWS; i++) {
    float total = 0;
    UNROLL for (int other = 0; other < ACROSS; other++) total += shared[i * ACROSS + other];
    UNROLL for (int j = 0; j < QUADS; j++) {
      const uint column = (j * ACROSS + across) * 4;
      if (top + i < ROWS && column < WIDTH) FINISH(group, top + i, chunk, column, sums[i][j], peaks[i], total);
    }
  }
}
