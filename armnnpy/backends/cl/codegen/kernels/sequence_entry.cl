kernel __attribute__((reqd_work_group_size(WORKER_THREADS, 1, 1)))
void sequence(global uint *counters, global const uchar *restrict constants, BUFFERS) {
  local uint4 scratch[LOCAL_VECTORS];
  local int2 job;
#ifdef PLACES
  global uchar *local buffers[BUFFER_COUNT];
  if (get_local_id(0) == 0) { LIST_BUFFERS }
#endif
  for (int step = -1;;) {
    if (get_local_id(0) == 0) {
      if (step >= 0) publish();
      const uint done = step >= 0 ? atomic_inc(DONE) + 1 : 0, ticket = atomic_inc(DRAWN);
      // The last user of each counter clears it for the next launch.
      if (done == TICKETS) *DONE = 0;
      if (ticket == TICKETS + get_num_groups(0) - 1) *DRAWN = 0;
      if (ticket < TICKETS) {
        while (ticket >= starts[step + 1]) step++;
        job = (int2)(step, ticket - starts[step]);
        for (const uint wanted = waits[step]; wanted && observe(DONE) < wanted;) continue;
      } else {
        job = -1;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    const uint share = job.y;
    step = job.x;
    if (step < 0) return;
    // A step without tickets follows the one before it in the same work group.
    for (;; step++) {
      switch (step) { STEP_CASES }
      barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
      if (!HAS_CHAINS || starts[step + 1] != starts[step + 2]) break;
    }
  }
}
