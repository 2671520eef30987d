// The entry point of a persistent kernel: one launch that runs a sequence of kernels, called steps.
//
// Each work group draws numbered tickets until none is left. A ticket stands for some blocks of one step, and may
// start once a given count of tickets is done. It waits only for lower ones, which groups that are already running
// hold. So nothing relies on how many groups the device runs at once, and the waiting cannot deadlock.
//
// With IS_LOOP, it runs the steps for `rounds.y` rounds, starting with round `rounds.x`. Tickets count on from round to
// round, and each round waits for the whole of the one before. If a round is a single ticket, there is nothing to wait
// for: one work group runs them all, under that ticket.

#define DRAWN counters
#define DONE (counters + 64)  // in another cache line
#define ONE_TICKET_FOR_ALL_ROUNDS (IS_LOOP && TICKETS == 1)

typedef struct {
  uint first_ticket, awaited;  // the second is how many tickets must be done before it starts
  ushort body, first_place;    // which code it runs, and where its arguments start in `places`
} Step;

// Two more follow the last, so that looking ahead needs no check.
constant Step steps[] = {STEP_TABLE};

#ifdef PLACES
// Each argument is an offset among the constants, or a slab's number plus an offset there that is a multiple of
// SUB_BUFFER_ALIGNMENT.
constant uint places[] = {PLACES};
#define PLACE_OF(argument) places[steps[step].first_place + argument]
#define SLAB_OF(argument) (PLACE_OF(argument) % SUB_BUFFER_ALIGNMENT)
#define BUFFER_OF(argument) (slabs[SLAB_OF(argument)] + (PLACE_OF(argument) - SLAB_OF(argument)))
#endif

// What one thread publishes or observes holds for its whole group, by the barriers around these calls.
INLINE void publish(void) {
#if HAS_PTX
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
#else
  mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
}

INLINE uint observe(global uint *counter) {
  uint count;
#if HAS_PTX
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(count) : "l"(counter) : "memory");
#else
  count = atomic_or(counter, 0);
  mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
  return count;
}

// Opaque, or the compiler works out every step's indices ahead of the loops and runs out of registers.
INLINE uint own_id(void) {
  uint id = get_local_id(0);
#if HAS_PTX
  asm volatile("" : "+r"(id));
#endif
  return id;
}

// Threads beyond a step's own count repeat the work of others, so that all of them meet its barriers.
#define PLACE(threads) block, own_id() % threads, (local uchar *)scratch
#define RUN_BLOCKS(tickets, blocks, local_bytes, call)         \
  for (uint block = share;; block += tickets) {                \
    call;                                                      \
    if (blocks == tickets || block + tickets >= blocks) break; \
    if (local_bytes) barrier(CLK_LOCAL_MEM_FENCE);             \
  }

#if IS_LOOP
#define ROUNDS_PARAMETER , uint2 rounds
#else
#define ROUNDS_PARAMETER
#endif

kernel __attribute__((reqd_work_group_size(WORKER_THREADS, 1, 1)))
void sequence(global uint *counters, global const uchar *restrict constants, SLAB_PARAMETERS ROUNDS_PARAMETER) {
  local uint4 scratch[LOCAL_VECTORS];
  local int4 job;
#ifdef PLACES
  global uchar *local slabs[SLAB_COUNT];
  if (get_local_id(0) == 0) { LIST_SLABS }
#endif
#if !IS_LOOP
  const uint2 rounds = (uint2)(0, 1);
#endif
  const uint tickets = ONE_TICKET_FOR_ALL_ROUNDS ? 1 : rounds.y * TICKETS;
  for (int step = -1;;) {
    if (get_local_id(0) == 0) {
      if (step >= 0) publish();
      const uint done = step >= 0 ? atomic_inc(DONE) + 1 : 0, ticket = atomic_inc(DRAWN);
      // The last user of each counter clears it for the next launch.
      if (done == tickets) *DONE = 0;
      if (ticket == tickets + get_num_groups(0) - 1) *DRAWN = 0;
      if (ticket < tickets) {
        const uint passed = IS_LOOP ? ticket / TICKETS : 0, own = ticket - passed * TICKETS;
        if (IS_LOOP) step = -1;
        while (own >= steps[step + 1].first_ticket) step++;
        job = (int4)(step, own - steps[step].first_ticket, rounds.x + passed, 0);
        for (const uint wanted = ticket - own + steps[step].awaited; wanted && observe(DONE) < wanted;) continue;
      } else {
        job = -1;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    const uint share = job.y;
    uint loop_round = job.z;
    step = job.x;
    if (step < 0) return;
    // A step without tickets follows the one before it in the same work group.
    for (;; step++) {
      // Without shared bodies, a step's number is also its body's, which saves a load.
      switch (SHARES_BODIES ? steps[step].body : step) { BODY_CASES }
      barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
      if (HAS_CHAINS && steps[step + 1].first_ticket == steps[step + 2].first_ticket) continue;
      if (!ONE_TICKET_FOR_ALL_ROUNDS || ++loop_round >= rounds.x + rounds.y) break;
      step = -1;  // the next round starts at step 0
    }
  }
}
