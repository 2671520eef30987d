// Tries the dot product that the device claims to have.

INLINE void run(PARAMETERS, PLACE_PARAMETERS) { p0[0] = dot_bytes(p0[0], p0[1], p0[2]); }
