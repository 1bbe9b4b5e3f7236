// Number formats and reductions. A chunk is eight 16-bit values, the most that one load can bring.

#define CHUNK 8

DEVICE int lesser(int a, int b) { return a < b ? a : b; }
DEVICE uint4 zero_chunk() { return make_uint4(0, 0, 0, 0); }
DEVICE float from_bf16(u16 bits) { return __uint_as_float((unsigned)bits << 16); }

DEVICE unsigned to_bf16(float value) {
  unsigned bits = __float_as_uint(value);
  return value != value ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

DEVICE unsigned pack_bf16(float first, float second) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
#else
  return to_bf16(first) | to_bf16(second) << 16;
#endif
}

DEVICE float sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }

DEVICE void widen_bf16(uint4 chunk, float (&out)[CHUNK]) {
  const unsigned pairs[] = {chunk.x, chunk.y, chunk.z, chunk.w};
  UNROLL for (int i = 0; i < CHUNK / 2; i++) {
    out[2 * i] = __uint_as_float(pairs[i] << 16);
    out[2 * i + 1] = __uint_as_float(pairs[i] & 0xffff0000u);
  }
}

DEVICE void widen_half(uint4 chunk, float (&out)[CHUNK]) {
  const unsigned pairs[] = {chunk.x, chunk.y, chunk.z, chunk.w};
  UNROLL for (int i = 0; i < CHUNK / 2; i++) {
    out[2 * i] = from_half((u16)pairs[i]);
    out[2 * i + 1] = from_half((u16)(pairs[i] >> 16));
  }
}

DEVICE void load_floats(const float* from, bool wanted, float (&out)[CHUNK]) {
  float4 low = make_float4(0, 0, 0, 0), high = low;
  if (wanted) {
    low = ((const float4*)from)[0];
    high = ((const float4*)from)[1];
  }
  out[0] = low.x, out[1] = low.y, out[2] = low.z, out[3] = low.w;
  out[4] = high.x, out[5] = high.y, out[6] = high.z, out[7] = high.w;
}

DEVICE void store_floats(float* to, const float (&values)[CHUNK]) {
  ((float4*)to)[0] = make_float4(values[0], values[1], values[2], values[3]);
  ((float4*)to)[1] = make_float4(values[4], values[5], values[6], values[7]);
}

// lane_sum adds up each run of `lanes` threads, a power of two up to WARP, and gives all of them the result.
DEVICE float lane_sum(float value, int lanes) {
  UNROLL for (int mask = WARP / 2; mask > 0; mask /= 2) {
    if (mask < lanes) value += __uint_as_float(shuffle_xor(__float_as_uint(value), mask));
  }
  return value;
}

DEVICE u64 warp_max(u64 value) {
  UNROLL for (int mask = WARP / 2; mask > 0; mask /= 2) {
    u64 other = (u64)shuffle_xor((unsigned)(value >> 32), mask) << 32 | shuffle_xor((unsigned)value, mask);
    value = other > value ? other : value;
  }
  return value;
}

// Choice is op.Choice.
struct Choice {
  int expert;
  float weight;
};

// candidate is kernel.Candidate: the greatest has the highest logit and, among equals, the lowest id.
#define NON_FINITE_RANK 0xffffffffu
DEVICE u64 candidate(float logit, int id) {
  unsigned bits = logit == 0 ? 0 : __float_as_uint(logit);
  unsigned rank = (bits & 0x7f800000u) == 0x7f800000u ? NON_FINITE_RANK : bits ^ (((int)bits >> 31) | 0x80000000u);
  return (u64)rank << 32 | ~(unsigned)id;
}

DEVICE int candidate_id(u64 best) { return (int)~(unsigned)best; }
