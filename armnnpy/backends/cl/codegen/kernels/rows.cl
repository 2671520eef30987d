// The rows of a convolution's matrix product, read from the source through the window. separable.cl is the other kind.

#define TAPS (TAPS_Y * TAPS_X)

typedef Corner Row;

INLINE void prepare_rows(PARAMETERS, uint top, uint id, local uchar *scratch) {}
INLINE Row row_at(uint pixel, uint top) { return corner_of(pixel); }
INLINE bool has_tap(Row row, uint tap) { return is_inside(row, tap / TAPS_X, tap % TAPS_X); }
INLINE int position_of(Row row, uint tap) { return tap_position(row, tap / TAPS_X, tap % TAPS_X); }
