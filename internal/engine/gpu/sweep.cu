// op.Sweep.

struct SweepArgs {
  const uint4* src;
  unsigned* sink;
  u64 chunks;
};

// sweep reads memory as fast as it can be read. It stores in a case that data never meets, so that the loads stay.
KERNEL(BLOCK, 1) sweep(SweepArgs a) {
  release_next();
  unsigned mixed = 0;
  UNROLL for (int i = 0; i < SWEEP_DEPTH; i++) {
    const u64 chunk = ((u64)blockIdx.x * SWEEP_DEPTH + i) * BLOCK + threadIdx.x;
    const uint4 loaded = load_once(a.src + (chunk < a.chunks ? chunk : 0));
    mixed |= loaded.x | loaded.y | loaded.z | loaded.w;
  }
  await_previous();
  if (mixed == 1) *a.sink = mixed;
}
