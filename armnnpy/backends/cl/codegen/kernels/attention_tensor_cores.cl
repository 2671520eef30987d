// Attention on NVIDIA's tensor cores, from float16 straight in memory. A warp takes 16 rows through the keys, with its
// scores in registers. SPLIT warps share the same rows, take turns at tiles of keys, and merge at the end.
//
// A lane has two rows, 8 apart, and two of every 8 keys. The order of a sum's terms and of the output's columns is free,
// so each lane loads adjacent elements: 8 of a query or a key, and VALUE_WORDS words of a value.

#define DOWN (THREADS / 32 / SPLIT)
#define STEPS CEIL_DIV(DEPTH, 32)
#define EIGHTS (TILE_KEYS / 8)
#define PIECE (2 * VALUE_WORDS)
#define PIECES CEIL_DIV(WIDTH, 8 * PIECE)

INLINE uint two_halves(float low, float high) {
#if HAS_PTX
  uint word;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
#else
  return narrow1(low) | (uint)narrow1(high) << 16;
#endif
}

// The lower or the upper halves of two words, as one word.
INLINE uint halves_of(uint low, uint high, bool upper) {
  return upper ? low >> 16 | (high & 0xffff0000) : (low & 0xffff) | high << 16;
}

INLINE float fast_exp(float x) {
#if HAS_PTX
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * M_LOG2E_F));
  return x;
#else
  return exp(x);
#endif
}

INLINE float shift_for(float peak) { return peak == -INFINITY ? 0 : peak; }

INLINE void run(PARAMETERS, PLACE_PARAMETERS) {
  const uint lane = id % 32, line = lane / 4, quarter = lane % 4, down = id / 32 % DOWN, share = id / 32 / DOWN;
  const uint tall = CEIL_DIV(ROWS, DOWN * 16), group = block / tall, top = (block % tall * DOWN + down) * 16 + line;
  const uint rows[2] = {min(top, ROWS - 1u), min(top + 8, ROWS - 1u)};

  uint4 queries[2][STEPS];
  float peaks[2] = {-INFINITY, -INFINITY}, totals[2] = {0, 0}, sums[2][PIECES * PIECE][2];
  UNROLL for (int i = 0; i < 2; i++) {
    UNROLL for (uint s = 0, term = quarter * 8; s < STEPS; s++, term += 32) {
      queries[i][s] = DEPTH % 32 == 0 || term < DEPTH ? QUERY(group, rows[i], term) : 0;
    }
    UNROLL for (int j = 0; j < PIECES * PIECE; j++) sums[i][j][0] = sums[i][j][1] = 0;
  }

  KEEP_LOOP for (uint round = 0; round < KEYS; round += SPLIT * TILE_KEYS) {
    const uint first = round + share * TILE_KEYS;
    uint4 keys[EIGHTS][STEPS];
    uint values[EIGHTS][2][PIECES][VALUE_WORDS];
    UNROLL for (uint e = 0; e < EIGHTS; e++) {
      const uint key = min(first + e * 8 + line, KEYS - 1u);
      UNROLL for (uint s = 0, term = quarter * 8; s < STEPS; s++, term += 32) {
        keys[e][s] = DEPTH % 32 == 0 || term < DEPTH ? KEY(group, key, term) : 0;
      }
    }
    UNROLL for (uint e = 0; e < EIGHTS; e++) {
      UNROLL for (uint k = 0, key = first + e * 8 + quarter * 2; k < 2; k++, key++) {
        UNROLL for (uint p = 0; p < PIECES; p++) {
          const uint column = min((p * 8 + line) * PIECE, WIDTH - (uint)PIECE);
          const JOIN(uint, VALUE_WORDS) loaded = HAS_KEY(key) ? VALUE(group, key, column) : 0;
          SPREAD(values[e][k][p], loaded);
        }
      }
    }

    float scores[2][EIGHTS][2];
    UNROLL for (uint e = 0; e < EIGHTS; e++) {
      float products[2][2] = {{0, 0}, {0, 0}};
      UNROLL for (int s = 0; s < STEPS; s++) {
        const uint4 upper = queries[0][s], lower = queries[1][s], key = keys[e][s];
        MULTIPLY(products[0], products[1], upper.x, lower.x, upper.y, lower.y, key.x, key.y);
        MULTIPLY(products[0], products[1], upper.z, lower.z, upper.w, lower.w, key.z, key.w);
      }
      const uint key = first + e * 8 + quarter * 2;
      UNROLL for (int i = 0; i < 2; i++) {
        float *own = scores[i][e];
        own[1] = -INFINITY;
        score_of(ARGUMENTS, group, rows[i], min(key, (KEYS - 1u) / 2 * 2), (float2)(products[i][0], products[i][1]), own);
        if (!HAS_KEY(key)) own[0] = own[1] = -INFINITY;
      }
    }

    uint weights[2][EIGHTS];
    UNROLL for (int i = 0; i < 2; i++) {
      float peak = peaks[i], other;
      UNROLL for (int e = 0; e < EIGHTS; e++) peak = fmax(peak, fmax(scores[i][e][0], scores[i][e][1]));
      EXCHANGE(other, peak, 1);
      peak = fmax(peak, other);
      EXCHANGE(other, peak, 2);
      peak = fmax(peak, other);
      const float shift = shift_for(peak), fading = fast_exp(peaks[i] - shift);
      peaks[i] = peak;
      totals[i] *= fading;
      UNROLL for (int j = 0; j < PIECES * PIECE; j++) sums[i][j][0] *= fading, sums[i][j][1] *= fading;
      UNROLL for (int e = 0; e < EIGHTS; e++) {
        const float low = fast_exp(scores[i][e][0] - shift), high = fast_exp(scores[i][e][1] - shift);
        totals[i] += low + high;
        weights[i][e] = two_halves(low, high);
      }
    }

    UNROLL for (int e = 0; e < EIGHTS; e += 2) {
      UNROLL for (int j = 0; j < PIECES * PIECE; j++) {
        const int p = j / PIECE, word = j % PIECE / 2;
        const uint early = halves_of(values[e][0][p][word], values[e][1][p][word], j % 2);
        const uint late = halves_of(values[e + 1][0][p][word], values[e + 1][1][p][word], j % 2);
        MULTIPLY(sums[0][j], sums[1][j], weights[0][e], weights[1][e], weights[0][e + 1], weights[1][e + 1], early, late);
      }
    }
  }

  // A lane's sums, as vectors of four adjacent columns.
#define QUADS (PIECES * PIECE / 2)
#define SUM_OF(i, quad, k) sums[i][(quad) * 4 / (2 * PIECE) * PIECE + (quad) * 4 % PIECE + k][(quad) * 4 / PIECE % 2]
#define QUAD_OF(i, quad) (float4)(SUM_OF(i, quad, 0), SUM_OF(i, quad, 1), SUM_OF(i, quad, 2), SUM_OF(i, quad, 3))
#define COLUMN_OF(quad) (((quad) * 4 / (2 * PIECE) * 8 + quarter * 2) * PIECE + (quad) * 4 % (2 * PIECE))
  UNROLL for (int i = 0; i < 2; i++) {
    float other;
    EXCHANGE(other, totals[i], 1);
    totals[i] += other;
    EXCHANGE(other, totals[i], 2);
    totals[i] += other;
  }
#if SPLIT == 1
  UNROLL for (int i = 0; i < 2; i++) {
    UNROLL for (int quad = 0; quad < QUADS; quad++) {
      if (top + 8 * i < ROWS && COLUMN_OF(quad) < WIDTH) {
        FINISH(group, top + 8 * i, 0, COLUMN_OF(quad), QUAD_OF(i, quad), peaks[i], totals[i]);
      }
    }
  }
#else
  // Each warp finishes some of the vectors. Shares are added in a fixed order, so results repeat.
  local float4(*shares)[THREADS] = (local float4(*)[THREADS])scratch;
  shares[2 * QUADS][id] = (float4)(peaks[0], totals[0], peaks[1], totals[1]);
  UNROLL for (int item = 0; item < 2 * QUADS; item++) shares[item][id] = QUAD_OF(item / QUADS, item % QUADS);
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (uint n = 0, item = share; n < CEIL_DIV(2 * QUADS, SPLIT); n++, item += SPLIT) {
    const uint i = item / QUADS, column = COLUMN_OF(item % QUADS), slot = down * 32 + lane;
    if (i < 2 && top + 8 * i < ROWS && column < WIDTH) {
      const local float2 *states = (const local float2 *)(shares[2 * QUADS] + slot) + i;
      float peak = -INFINITY, total = 0;
      float4 merged = 0;
      UNROLL for (int s = 0; s < SPLIT; s++) peak = fmax(peak, states[s * DOWN * 64].x);
      UNROLL for (int s = 0; s < SPLIT; s++) {
        const float fading = fast_exp(states[s * DOWN * 64].x - shift_for(peak));
        total += fading * states[s * DOWN * 64].y;
        merged += fading * shares[item][s * DOWN * 32 + slot];
      }
      FINISH(group, top + 8 * i, 0, column, merged, peak, total);
    }
  }
#endif
}
