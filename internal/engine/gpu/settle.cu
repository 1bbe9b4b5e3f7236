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

// settle gives each token a block. It adds the parts in their order, so every run gives the same bits.
KERNEL(SETTLE_BLOCK, 2) settle(SettleArgs a) {
  const int in_flight = 8;
  __shared__ float warp_squares[SETTLE_BLOCK / WARP];
  release_next();
  if (a.norm && threadIdx.x * 32 < a.width) prefetch((const char*)a.norm + threadIdx.x * (a.wide_norm ? 128 : 64));
  await_previous();
  float* x = a.x + (u64)blockIdx.x * a.width;
  const float* parts = a.parts + (u64)blockIdx.x * a.part_count * a.width;
  float squares = 0;
  for (int first = 4 * threadIdx.x; first < a.width; first += 4 * SETTLE_BLOCK) {
    Four sum = load_four(x, first, a.width, a.keeps);
    for (int part = 0; part < a.part_count; part += in_flight) {
      Four loaded[in_flight];
      UNROLL for (int i = 0; i < in_flight; i++) loaded[i] = load_four(parts + (part + i) * a.width, first, a.width, part + i < a.part_count);
      UNROLL for (int i = 0; i < in_flight; i++) add_four(sum, loaded[i]);
    }
    if (a.part_count > 0) store_four(x, first, a.width, sum);
    UNROLL for (int i = 0; i < 4; i++) squares += sum.at[i] * sum.at[i];
  }
  if (!a.rounded) return;

  squares = lane_sum(squares, WARP);
  if (threadIdx.x % WARP == 0) warp_squares[threadIdx.x / WARP] = squares;
  __syncthreads();
  squares = 0;
  UNROLL for (int warp = 0; warp < SETTLE_BLOCK / WARP; warp++) squares += warp_squares[warp];
  const float scale = a.norm ? rsqrtf(squares / a.width + a.eps) : 1;
  for (int first = 4 * threadIdx.x; first < a.width; first += 4 * SETTLE_BLOCK) {
    Four four = load_four(x, first, a.width);
    const Four gains = load_gains(a, first);
    UNROLL for (int i = 0; i < 4; i++) four.at[i] *= scale * gains.at[i];
    a.rounded[((u64)blockIdx.x * a.width + first) / 4] = make_uint2(pack_bf16(four.at[0], four.at[1]), pack_bf16(four.at[2], four.at[3]));
  }
}
