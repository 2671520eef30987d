// One stage of a reduction. This file is included once for each, with STAGE, its type T and its FOLD.

#undef NAMED
#define NAMED(name) JOIN(name, STAGE)

// Folds a value, which is at `place` along the reduced axes, into a total.
INLINE void NAMED(combine)(T *total, int *total_place, T value, int place) {
#if FOLD == SUM
  *total = (T)((WRAPPING)*total + (WRAPPING)value);
#elif FOLD == PROD
  *total = (T)((WRAPPING)*total * (WRAPPING)value);
#else
  const bool ahead = FOLD == MAX || FOLD == ARG_MAX ? value > *total : value < *total;
  bool wins = ahead || value != value;
#if FOLD == ARG_MAX || FOLD == ARG_MIN
  const bool ties = value == *total || (value != value && *total != *total);
  wins = ties ? place < *total_place : wins;
  *total_place = wins ? place : *total_place;
#endif
  *total = wins ? value : *total;
#endif
}

INLINE void NAMED(fold)(PARAMETERS, const Thread *thread, Results *results, local T *totals_of,
                        local int *places_of) {
  T totals[LANES], lost[LANES];
  int places[LANES];
  UNROLL for (int lane = 0; lane < LANES; lane++) {
    totals[lane] = START;
    lost[lane] = 0;
    places[lane] = min(thread->first + lane % FOLDED_LANES, (uint)INT_MAX);
  }

  // A batch is loaded before any of it is used, to keep the memory busy.
  for (uint first = thread->first; first < thread->end; first += BATCH * ADVANCE) {
    T values[BATCH][LANES];
    UNROLL for (int b = 0; b < BATCH; b++) {
      UNROLL for (int lane = 0; lane < LANES; lane++) values[b][lane] = START;
      if (WHOLE_BATCHES || first + b * ADVANCE < thread->end) {
        TERM_OF(ARGUMENTS, INDEX(thread->kept, first + b * ADVANCE), results, thread->row, values[b]);
      }
    }
    UNROLL for (int lane = 0; lane < LANES; lane++) {
#if IS_COMPENSATED
      // Kahan's summation, so that the error does not grow with the length.
      T batch = lost[lane];
      UNROLL for (int b = 0; b < BATCH; b++) batch += values[b][lane];
      const T total = totals[lane] + batch;
      lost[lane] = isfinite(total) ? batch - (total - totals[lane]) : 0;
      totals[lane] = total;
#elif FOLD >= ARG_MAX
      // A thread meets its values in order, so a tie never wins.
      UNROLL for (int b = 0; b < BATCH; b++) {
        const T value = values[b][lane], total = totals[lane];
        const bool wins = !(FOLD == ARG_MAX ? value <= total : value >= total) && total == total;
        totals[lane] = wins ? value : total;
        places[lane] = wins ? first + b * ADVANCE + lane % FOLDED_LANES : places[lane];
      }
#else
      UNROLL for (int b = 0; b < BATCH; b++) NAMED(combine)(totals + lane, places + lane, values[b][lane], 0);
#endif
    }
  }
  UNROLL for (int lane = 1; lane < FOLDED_LANES; lane++) NAMED(combine)(totals, places, totals[lane], places[lane]);

#if ALONG > 1
  // The threads of one output fold each other's totals, up to FAN at a time, and all read the outcome.
  UNROLL for (uint count = ALONG; count > 1; count = CEIL_DIV(count, FAN)) {
    const uint survivors = CEIL_DIV(count, FAN);
    if (thread->along >= survivors && thread->along < count) {
      UNROLL for (int lane = 0; lane < KEPT_LANES; lane++) {
        totals_of[SLOT(thread->along, lane)] = totals[lane];
        if (FOLD >= ARG_MAX) places_of[SLOT(thread->along, lane)] = places[lane];
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (thread->along < survivors) {
      UNROLL for (uint other = survivors; other < count; other += survivors) {
        UNROLL for (int lane = 0; lane < KEPT_LANES; lane++) {
          const uint slot = SLOT(thread->along + other, lane);
          NAMED(combine)(totals + lane, places + lane, totals_of[slot], FOLD >= ARG_MAX ? places_of[slot] : 0);
        }
      }
    }
  }
#if IS_SHARED
  UNROLL for (int lane = 0; lane < KEPT_LANES && thread->along == 0; lane++) {
    totals_of[SLOT(0, lane)] = totals[lane];
    if (FOLD >= ARG_MAX) places_of[SLOT(0, lane)] = places[lane];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int lane = 0; lane < KEPT_LANES; lane++) {
    totals[lane] = totals_of[SLOT(0, lane)];
    if (FOLD >= ARG_MAX) places[lane] = places_of[SLOT(0, lane)];
  }
#endif
#endif
  UNROLL for (int lane = 0; lane < KEPT_LANES; lane++) {
    results->NAMED(total)[lane] = totals[lane];
    results->NAMED(place)[lane] = places[lane];
  }
}
