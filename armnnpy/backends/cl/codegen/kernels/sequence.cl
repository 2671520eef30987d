// The entry point of a persistent kernel: one launch that runs a sequence of kernels, called steps.
//
// Each work group draws numbered tickets until none is left. A ticket stands for some blocks of one step, and may
// start once a given count of tickets is done. It waits only for lower ones, which groups that are already running
// hold. So nothing relies on how many groups the device runs at once, and the waiting cannot deadlock.

#define DRAWN counters
#define DONE (counters + 64)  // in another cache line

constant uint starts[] = {TICKET_STARTS};
constant uint waits[] = {TICKET_WAITS};

#ifdef PLACES
// Each step's arguments: the number of a buffer, or an offset among the constants.
constant uint first_places[] = {FIRST_PLACES};
constant uint places[] = {PLACES};
#define PLACE_OF(argument) places[first_places[step] + argument]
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
