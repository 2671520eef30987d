// The entry point of a launch that runs one kernel, with a work group for each block.

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void NAME(OWN_PARAMETERS) {
  local uint4 scratch[LOCAL_VECTORS];
  run(ARGUMENTS, get_group_id(0), get_local_id(0), (local uchar *)scratch);
}
