// Folds the windows of RUN pixels that are side by side, for LANES channels.

INLINE void fold_windows(PARAMETERS, uint pixel, uint channel, SUMS *sums) {
  const Corner corner = corner_of(pixel);
  UNROLL for (int i = 0; i < RUN; i++) sums[i] = START;
  UNROLL_TAPS for (int ky = 0; ky < TAPS_Y; ky++) {
    UNROLL_TAPS for (int kx = 0; kx < TAPS_X; kx++) {
      const SUMS weights = WEIGHTS((ky * TAPS_X + kx) * CHANNELS + channel);
      UNROLL for (int i = 0; i < RUN; i++) {
        // Overlapping windows ask for the same elements, which the compiler loads once.
        const Corner moved = (Corner)(corner.x + i * STRIDE_X + kx * DILATION_X, corner.yzw);
        SUMS values = PADDING;
        if (is_inside(moved, ky, 0)) values = SOURCE(tap_position(moved, ky, 0) + channel);
        sums[i] = FOLD(sums[i], values, weights);
      }
    }
  }
}
