// A window's place in an NHWC source.

// x and y are the top left tap, which may be in the padding. z is the position of the image's first element.
typedef int4 Corner;

// `pixel` counts through the output's batch, height and width.
INLINE Corner corner_of(uint pixel) {
  const int x = (int)(pixel % OUT_W) * STRIDE_X - PAD_X, y = (int)(pixel / OUT_W % OUT_H) * STRIDE_Y - PAD_Y;
  const int image = PIXELS > OUT_W * OUT_H ? (int)(pixel / (OUT_W * OUT_H)) * SOURCE_STEP_N : 0;
  return (Corner)(x, y, SOURCE_OFFSET + image, 0);
}

INLINE bool is_inside(Corner corner, int ky, int kx) {
  return !IS_PADDED || ((uint)(corner.y + ky * DILATION_Y) < IN_H && (uint)(corner.x + kx * DILATION_X) < IN_W);
}

INLINE int tap_position(Corner corner, int ky, int kx) {
  return (int)((uint)corner.z + (uint)corner.y * SOURCE_STEP_Y + (uint)corner.x * SOURCE_STEP_X +
               ((uint)ky * DILATION_Y * SOURCE_STEP_Y + (uint)kx * DILATION_X * SOURCE_STEP_X));
}
