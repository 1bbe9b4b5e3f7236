// Seeded weights are made where they are used.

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
