// In place of sequence_entry.cl: runs the steps for `rounds.y` rounds of a loop, starting with round `rounds.x`.
// Tickets count on from round to round, and each round waits for the whole of the one before.

kernel __attribute__((reqd_work_group_size(WORKER_THREADS, 1, 1)))
void sequence(global uint *counters, global const uchar *restrict constants, BUFFERS, uint2 rounds) {
  local uint4 scratch[LOCAL_VECTORS];
  local int4 job;
#ifdef PLACES
  global uchar *local buffers[BUFFER_COUNT];
  if (get_local_id(0) == 0) { LIST_BUFFERS }
#endif
  const uint tickets = rounds.y * TICKETS;
  for (int step = -1;;) {
    if (get_local_id(0) == 0) {
      if (step >= 0) publish();
      const uint done = step >= 0 ? atomic_inc(DONE) + 1 : 0, ticket = atomic_inc(DRAWN);
      if (done == tickets) *DONE = 0;
      if (ticket == tickets + get_num_groups(0) - 1) *DRAWN = 0;
      if (ticket < tickets) {
        const uint passed = ticket / TICKETS, own = ticket % TICKETS;
        for (step = 0; own >= starts[step + 1];) step++;
        job = (int4)(step, own - starts[step], rounds.x + passed, 0);
        for (const uint wanted = ticket - own + waits[step]; wanted && observe(DONE) < wanted;) continue;
      } else {
        job = -1;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    const uint share = job.y, loop_round = job.z;
    step = job.x;
    if (step < 0) return;
    for (;; step++) {
      switch (step) { STEP_CASES }
      barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
      if (!HAS_CHAINS || starts[step + 1] != starts[step + 2]) break;
    }
  }
}
