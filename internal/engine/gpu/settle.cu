// What lies between two tiled products: adding up the parts of one, and rounding the input of the next to BF16.

// A Four is up to four neighbouring floats of a row. If the row's length allows, they move in one access.
// Past the row's end, the last is repeated and never stored.
struct Four {
  float at[4];
};

DEVICE Four load_four(const float* row, int first, int length, bool wanted = true) {
  float4 all = make_float4(0, 0, 0, 0);
  if (wanted && length % 4 == 0) {
    all = *(const float4*)(row + first);
  } else if (wanted) {
    all = make_float4(row[first], row[lesser(first + 1, length - 1)], row[lesser(first + 2, length - 1)], row[lesser(first + 3, length - 1)]);
  }
  return {{all.x, all.y, all.z, all.w}};
}

DEVICE void store_four(float* row, int first, int length, const Four& four) {
  if (length % 4 == 0) {
    *(float4*)(row + first) = make_float4(four.at[0], four.at[1], four.at[2], four.at[3]);
    return;
  }
  UNROLL for (int i = 0; i < 4; i++) {
    if (first + i < length) row[first + i] = four.at[i];
  }
}

DEVICE void add_four(Four& sum, const Four& other) {
  UNROLL for (int i = 0; i < 4; i++) sum.at[i] += other.at[i];
}

struct SettleArgs {
  float* x;
  const float* parts;  // [token][part_count][width]
  const void* norm;
  uint2* rounded;  // if set, it gets x after the norm
  float eps;
  int width, part_count;
  int keeps;  // the parts are added to x, and do not replace it
  int wide_norm;  // the norm is float32, not BF16
};

DEVICE Four load_gains(const SettleArgs& a, int first) {
  const unsigned ones = 0x3f803f80;
  Four gains = load_four((const float*)a.norm, first, a.width, a.wide_norm);
  if (a.wide_norm) return gains;
  uint2 pairs = make_uint2(ones, ones);
  if (a.norm) pairs = ((const uint2*)a.norm)[first / 4];
  UNROLL for (int i = 0; i < 4; i++) gains.at[i] = from_bf16((u16)((i < 2 ? pairs.x : pairs.y) >> i % 2 * 16));
  return gains;
}

// settled adds the parts to four of a token's values in their order, so every run gives the same bits.
DEVICE Four settled(const SettleArgs& a, float* x, int first) {
  const int in_flight = 8;
  const float* parts = a.parts + (u64)blockIdx.x * a.part_count * a.width;
  Four sum = load_four(x, first, a.width, a.keeps);
  _Pragma("unroll 1") for (int part = 0; part < a.part_count; part += in_flight) {
    Four loaded[in_flight];
    UNROLL for (int i = 0; i < in_flight; i++) loaded[i] = load_four(parts + (part + i) * a.width, first, a.width, part + i < a.part_count);
    UNROLL for (int i = 0; i < in_flight; i++) add_four(sum, loaded[i]);
  }
  if (a.part_count > 0) store_four(x, first, a.width, sum);
  return sum;
}

// settle gives each token a block. A thread keeps its first four values, so only a very wide token is loaded twice.
KERNEL(SETTLE_BLOCK, 1) settle(SettleArgs a) {
  __shared__ float warp_squares[SETTLE_BLOCK / WARP];
  release_next();
  const int mine = 4 * threadIdx.x, step = 4 * blockDim.x;
  Four kept = {}, gains = {};
  if (a.rounded && mine < a.width) gains = load_gains(a, mine);
  await_previous();
  float* x = a.x + (u64)blockIdx.x * a.width;
  float squares = 0;
  _Pragma("unroll 1") for (int first = mine; first < a.width; first += step) {
    const Four sum = settled(a, x, first);
    if (first == mine) kept = sum;
    UNROLL for (int i = 0; i < 4; i++) squares += sum.at[i] * sum.at[i];
  }
  if (!a.rounded) return;

  squares = lane_sum(squares, WARP);
  if (threadIdx.x % WARP == 0) warp_squares[threadIdx.x / WARP] = squares;
  __syncthreads();
  squares = lane_sum(threadIdx.x % WARP < blockDim.x / WARP ? warp_squares[threadIdx.x % WARP] : 0, WARP);
  const float scale = a.norm ? rsqrtf(squares / a.width + a.eps) : 1;
  _Pragma("unroll 1") for (int first = mine; first < a.width; first += step) {
    if (first > mine) kept = load_four(x, first, a.width), gains = load_gains(a, first);
    UNROLL for (int i = 0; i < 4; i++) kept.at[i] *= scale * gains.at[i];
    a.rounded[((u64)blockIdx.x * a.width + first) / 4] = make_uint2(pack_bf16(kept.at[0], kept.at[1]), pack_bf16(kept.at[2], kept.at[3]));
  }
}
