// A reduction folds COUNT terms for each of KEPT outputs. A work group is ACROSS outputs by ALONG threads, and
// takes one of CHUNKS spans of the terms. A vector's lanes run along the terms or across the outputs.

#define SUM 0
#define PROD 1
#define MAX 2
#define MIN 3
#define ARG_MAX 4
#define ARG_MIN 5

#define LANES (KEPT_LANES * FOLDED_LANES)
#define ADVANCE (ALONG * FOLDED_LANES)
#define FAN 8

// Neighbouring threads read neighbouring elements.
#if IS_INNER
#define INDEX(kept, folded) kept, folded
#define SLOT(along, lane) (thread->across * ALONG + (along))
#else
#define INDEX(kept, folded) folded, kept
#define SLOT(along, lane) (((lane) * ALONG + (along)) * ACROSS + thread->across)
#endif

typedef struct {
  uint across, along, kept, first, end;
  local uchar *row;
} Thread;

typedef struct {
  RESULTS
} Results;
