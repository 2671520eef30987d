// Two stages of a reduction in one pass over the terms. With IS_MOMENTS they are the sum and the squared deviations
// from the mean. Otherwise they are the largest term, and the sum of the exponentials of the terms less that.

#define TERMS (BATCH * FOLDED_LANES)

// Kahan's summation, so that the error does not grow with the length.
INLINE void add_compensated(float *total, float *lost, float value) {
  const float term = value + *lost, sum = *total + term;
  *lost = isfinite(sum) ? term - (sum - *total) : 0;
  *total = sum;
}

#if IS_MOMENTS
// What the squared deviations of two sets together exceed those of each by (Chan, Golub and LeVeque).
INLINE float between(float sum, uint count, float other_sum, uint other_count) {
  const float gap = other_sum * (1.0f / max(other_count, 1u)) - sum * (1.0f / max(count, 1u));
  return gap * ((float)count * other_count / max(count + other_count, 1u)) * gap;
}
#else
INLINE float fading(float peak, float higher) { return peak == higher ? 1 : exp(peak - higher); }
#endif

INLINE void fold_pair(PARAMETERS, const Thread *thread, Results *results, local float *shared) {
  // Exponentials count from a base that trails the peak: rescaling them at each new peak would add up roundings.
  float firsts[KEPT_LANES], seconds[KEPT_LANES], lost[KEPT_LANES][2], bases[KEPT_LANES];
  uint count = 0;
  UNROLL for (int lane = 0; lane < KEPT_LANES; lane++) {
    firsts[lane] = bases[lane] = START;
    seconds[lane] = lost[lane][0] = lost[lane][1] = 0;
  }

  for (uint first = thread->first; first < thread->end; first += BATCH * ADVANCE) {
    float values[BATCH][LANES];
    bool exists[TERMS];
    uint added = 0;
    UNROLL for (int b = 0; b < BATCH; b++) {
      UNROLL for (int lane = 0; lane < LANES; lane++) values[b][lane] = START;
      UNROLL for (int k = 0; k < FOLDED_LANES; k++) {
        added += exists[b * FOLDED_LANES + k] = WHOLE_BATCHES || first + b * ADVANCE + k < thread->end;
      }
      if (exists[b * FOLDED_LANES]) {
        term0(ARGUMENTS, INDEX(thread->kept, first + b * ADVANCE), results, thread->row, values[b]);
      }
    }
#define VALUE(k) values[(k) / FOLDED_LANES][lane + (k) % FOLDED_LANES]
    UNROLL for (int lane = 0; lane < KEPT_LANES; lane++) {
      float second = 0;
#if IS_MOMENTS
      float sum = 0;
      UNROLL for (int k = 0; k < TERMS; k++) sum += VALUE(k);
      const float mean = sum * (1.0f / added);
      UNROLL for (int k = 0; k < TERMS; k++) second += exists[k] ? (VALUE(k) - mean) * (VALUE(k) - mean) : 0;
      second += between(firsts[lane], count, sum, added);
      add_compensated(firsts + lane, lost[lane], sum);
#else
      UNROLL for (int k = 0; k < TERMS; k++) firsts[lane] = fmax(firsts[lane], VALUE(k));
      if (firsts[lane] > bases[lane] + 1) {
        const float factor = exp(bases[lane] - firsts[lane]);
        seconds[lane] *= factor;
        lost[lane][1] *= factor;
        bases[lane] = firsts[lane];
      }
      const float shift = isfinite(bases[lane]) ? bases[lane] : 0;
      UNROLL for (int k = 0; k < TERMS; k++) second += exp(VALUE(k) - shift);
#endif
      add_compensated(seconds + lane, lost[lane] + 1, second);
    }
    count += added;
  }
#if !IS_MOMENTS
  UNROLL for (int lane = 0; lane < KEPT_LANES; lane++) seconds[lane] *= fading(bases[lane], firsts[lane]);
#endif

#if ALONG > 1
  // The threads of one output merge each other's pairs, up to FAN at a time.
  local float *firsts_of = shared, *seconds_of = shared + THREADS * KEPT_LANES;
  local uint *counts_of = (local uint *)(shared + 2 * THREADS * KEPT_LANES);
  UNROLL for (uint left = ALONG; left > 1; left = CEIL_DIV(left, FAN)) {
    const uint survivors = CEIL_DIV(left, FAN);
    if (thread->along >= survivors && thread->along < left) {
      counts_of[SLOT(thread->along, 0)] = count;
      UNROLL for (int lane = 0; lane < KEPT_LANES; lane++) {
        firsts_of[SLOT(thread->along, lane)] = firsts[lane];
        seconds_of[SLOT(thread->along, lane)] = seconds[lane];
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (thread->along < survivors) {
      UNROLL for (uint other = survivors; other < left; other += survivors) {
        const uint added = counts_of[SLOT(thread->along + other, 0)];
        UNROLL for (int lane = 0; lane < KEPT_LANES; lane++) {
          const uint slot = SLOT(thread->along + other, lane);
          const float first = firsts_of[slot], second = seconds_of[slot];
#if IS_MOMENTS
          seconds[lane] += second + between(firsts[lane], count, first, added);
          firsts[lane] += first;
#else
          const float peak = fmax(firsts[lane], first);
          seconds[lane] = seconds[lane] * fading(firsts[lane], peak) + second * fading(first, peak);
          firsts[lane] = peak;
#endif
        }
        count += added;
      }
    }
  }
#endif
  UNROLL for (int lane = 0; lane < KEPT_LANES; lane++) {
    results->total0[lane] = IS_MOMENTS || !isnan(seconds[lane]) ? firsts[lane] : NAN;  // fmax skips a NaN
    results->total1[lane] = seconds[lane];
  }
}
