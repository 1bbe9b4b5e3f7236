// Kernels that only fill, move or read memory.

struct CopyArgs {
  unsigned* dst;
  const unsigned* src;
  int words;
};

// copy is a kernel, not a copy node, so that a graph with taps still holds only kernels.
KERNEL(BLOCK, 1) copy(CopyArgs a) {
  release_next();
  await_previous();
  const int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < a.words) a.dst[i] = a.src[i];
}

struct SeedArgs {
  u64* out;
  u64 key, groups;
  float step;
};

// seed is models.Seed.Fill, bit for bit.
KERNEL(BLOCK, 1) seed(SeedArgs a) {
  for (u64 group = (u64)blockIdx.x * BLOCK + threadIdx.x; group < a.groups; group += (u64)gridDim.x * BLOCK) {
    u64 hash = a.key + (group + 1) * 0x9e3779b97f4a7c15ull;
    hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9ull;
    hash = (hash ^ hash >> 27) * 0x94d049bb133111ebull;
    hash ^= hash >> 31;
    u64 values = 0;
    UNROLL for (int shift = 0; shift < 64; shift += 16) values |= (u64)to_bf16(((short)(hash >> shift) + 0.5f) * a.step) << shift;
    a.out[group] = values;
  }
}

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
