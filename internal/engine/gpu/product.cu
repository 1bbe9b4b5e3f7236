// The matrix product for several tokens, which serves op.Project, op.Gate, op.Mix and op.Head.
//
// A block multiplies a tile of BF16 inputs (blockIdx.x) by a tile of rows (blockIdx.y), 16 rows to a warp. It takes both
// a panel at a time, through a ring of stages in shared memory. blockIdx.z is an expert, or else a part of the width.
// Every token's sum is its own and is added in the same order, so its neighbours change no bit of it.

struct GroupArgs {
  const Choice* choices;
  int* members;  // for each expert, a count and then room for `tokens` indices of choices
  int tokens, active;
};

// group gives each expert a block, which lists the choices of it. Their order changes no result.
KERNEL(BLOCK, 1) group(GroupArgs a) {
  __shared__ int count;
  release_next();
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  await_previous();
  int* members = a.members + blockIdx.x * (1 + a.tokens);
  _Pragma("unroll 4") for (int i = threadIdx.x; i < a.tokens * a.active; i += BLOCK) {
    if (a.choices[i].expert == blockIdx.x) members[1 + atomicAdd(&count, 1)] = i;
  }
  __syncthreads();
  if (threadIdx.x == 0) members[0] = count;
}

struct ProductArgs {
  const uint4* x;
  const uint4 *first, *second, *third;
  const int* members;     // what `group` wrote; null if every token meets the same matrix
  const Choice* choices;  // if set, they weigh what a gate writes
  float* out;             // [member][part][rows]
  unsigned* rounded;      // if set, a gate writes its result here too, as BF16
  u64 expert_stride;      // in chunks
  int second_start, third_start;
  int rows, chunks, tokens;
  int sharing;  // how many members in a row have the same input
  int gates;    // rows come from `first` and `second` in turns, and each pair gives silu(one) × the other
  int adds;     // to what is in out
};

DEVICE const uint4* weights_of(const ProductArgs& a, int row) {
  const uint4* matrix = a.first;
  if (a.gates) matrix = row % 2 ? a.second : a.first, row /= 2;
  else if (row >= a.third_start) matrix = a.third, row -= a.third_start;
  else if (row >= a.second_start) matrix = a.second, row -= a.second_start;
  return matrix + blockIdx.z * a.expert_stride + (u64)row * a.chunks;
}

// multiply_panel adds to sums[t] the products of this thread's two rows and two of the tokens from 8t on.
template <int Tiles>
DEVICE void multiply_panel(float (&sums)[Tiles][4], const uint4* weights, const uint4* x) {
#if WARP_GROUPS
  const u64 rows = describe(weights + threadIdx.x / (4 * WARP) * 64 * PANEL), tokens = describe(x);
  begin_products();
  UNROLL for (int chunk = 0; chunk < PANEL; chunk += 2) start_product(sums, rows + chunk, tokens + chunk);
  group_products();
#elif TENSOR_CORES
  const int lane = threadIdx.x % WARP;
  UNROLL for (int chunk = 0; chunk < PANEL; chunk += 2) {
    unsigned rows[4], tokens[4];
    load_tiles<false>(rows, weights + panel_at(threadIdx.x / WARP * 16 + lane % 16, chunk + lane / 16));
    UNROLL for (int t = 0; t < Tiles; t += 2) {
      load_tiles<false>(tokens, x + panel_at(8 * t + lane / 16 * 8 + lane % 8, chunk + lane / 8 % 2));
      multiply_add_bf16(sums[t], rows, tokens[0], tokens[1]);
      multiply_add_bf16(sums[t + 1], rows, tokens[2], tokens[3]);
    }
  }
#else
  _Pragma("unroll 1") for (int chunk = 0; chunk < PANEL; chunk++) {
    float rows[2][CHUNK], token[CHUNK];
    UNROLL for (int r = 0; r < 2; r++) widen_bf16(weights[panel_at(my_tile_row() + 8 * r, chunk)], rows[r]);
    UNROLL for (int t = 0; t < 2 * Tiles; t++) {
      widen_bf16(x[panel_at(t / 2 * 8 + 2 * quad_lane() + t % 2, chunk)], token);
      UNROLL for (int i = 0; i < CHUNK; i++) sums[t / 2][t % 2] += rows[0][i] * token[i], sums[t / 2][2 + t % 2] += rows[1][i] * token[i];
    }
  }
#endif
}

// A Tile is the tokens that a block has in hand.
struct Tile {
  const int* members;  // null if they are numbered in order
  int first, count;

  // Past the end, the last is repeated instead of branching. Nobody stores the repeats.
  __device__ int member(int token) const {
    const int at = first + lesser(token, count - 1);
    return members ? members[at] : at;
  }
};

// Shape is one size of the kernel. The largest has a multiprocessor to itself, so it keeps the tensor cores busy by
// leaving one panel's product running while it starts the next. That stage cannot be filled meanwhile.
template <int Tokens, int Rows, int Stages>
struct Shape {
  static constexpr int tokens = Tokens, rows = Rows, threads = 2 * Rows, stage_size = (Rows + Tokens) * PANEL;
  static constexpr int stages = TENSOR_CORES ? Stages : PORTABLE_STAGES, lag = Tokens > 128, ahead = stages - 1 - lag;
};

template <class S>
DEVICE void multiply_tile(const ProductArgs& a, const Tile& tile, float (&sums)[S::tokens / 8][4]) {
  const int pass = S::threads / PANEL, x_passes = (S::tokens + pass - 1) / pass;  // rows that the block copies at once
  const int row = threadIdx.x / PANEL, column = threadIdx.x % PANEL, place = panel_at(row, column);
  const int all = (a.chunks + PANEL - 1) / PANEL, parts = a.members ? 1 : gridDim.z, part = a.members ? 0 : blockIdx.z;
  const int begin = all * part / parts, count = all * (part + 1) / parts - begin;

  const uint4* weights[S::rows / pass];
  unsigned x[x_passes];
  UNROLL for (int i = 0; i < S::rows / pass; i++) weights[i] = weights_of(a, lesser(blockIdx.y * S::rows + i * pass + row, a.rows - 1));
  UNROLL for (int i = 0; i < x_passes; i++) x[i] = tile.member(i * pass + row) / a.sharing * a.chunks;
  auto fetch = [&](int panel, int stage, bool of_weights, bool of_x) {
    if (panel >= count) return;
    const int chunk = (begin + panel) * PANEL + column, inside = lesser(chunk, a.chunks - 1);
    uint4* to = panels + stage * S::stage_size + place;
    UNROLL for (int i = 0; i < S::rows / pass * of_weights; i++) start_copy(to + i * S::threads, weights[i] + inside, chunk < a.chunks);
    if (row >= S::tokens) return;
    UNROLL for (int i = 0; i < x_passes * of_x; i++) start_copy(to + S::rows * PANEL + i * S::threads, a.x + (x[i] + inside), chunk < a.chunks);
  };

  UNROLL for (int panel = 0; panel < S::ahead; panel++) fetch(panel, panel, true, false);
  await_previous();
  UNROLL for (int panel = 0; panel < S::ahead; panel++) fetch(panel, panel, false, true), group_copies();
  int filled = S::ahead, used = 0;
  _Pragma("unroll 1") for (int panel = 0; panel < count; panel++) {
    finish_copies<S::ahead - 1>();
    const uint4* stage = panels + used * S::stage_size;
    if (WARP_GROUPS) multiply_panel(sums, stage, stage + S::rows * PANEL);  // only starts it, so it can come first
    fetch(panel + S::ahead, filled, true, true), group_copies();
#if WARP_GROUPS
    finish_products<S::lag>(sums);
#else
    multiply_panel(sums, stage, stage + S::rows * PANEL);
#endif
    filled = filled + 1 == S::stages ? 0 : filled + 1, used = used + 1 == S::stages ? 0 : used + 1;
  }
#if WARP_GROUPS
  finish_products<0>(sums);
#endif
}

// store_gated takes two pairs of products, the first of which is that of the given row.
DEVICE void store_gated(const ProductArgs& a, int member, int row, const Four& four) {
  const float weight = a.choices ? a.choices[member].weight : 1;
  auto gated = [&](int i) { return __fdividef(four.at[i], 1 + __expf(-four.at[i])) * four.at[i + 1] * weight; };
  const float first = gated(0), second = gated(2);
  const u64 at = ((u64)member * a.rows + row) / 2;
  if (a.rows % 4 == 0) {
    *(float2*)(a.out + at) = make_float2(first, second);
    if (a.rounded) a.rounded[at / 2] = pack_bf16(first, second);
    return;
  }
  a.out[at] = first;
  if (row + 2 < a.rows) a.out[at + 1] = second;
}

// store_tile passes the sums through shared memory, so that neighbouring threads write neighbouring rows.
template <class S>
DEVICE void store_tile(const ProductArgs& a, const Tile& tile, const float (&sums)[S::tokens / 8][4]) {
  const int stride = S::rows + 4, lanes = S::rows / 4, pass = S::threads / lanes, in_flight = S::tokens < 64 ? 2 : 8;
  float* products = (float*)panels;
  __syncthreads();
  UNROLL for (int t = 0; t < S::tokens / 8; t++) {
    UNROLL for (int i = 0; i < 4; i++) products[(8 * t + 2 * quad_lane() + i % 2) * stride + my_tile_row() + i / 2 * 8] = sums[t][i];
  }
  __syncthreads();
  const int row = blockIdx.y * S::rows + threadIdx.x % lanes * 4;
  if (row >= a.rows) return;
  auto out = [&](int token) { return a.out + (a.members ? (u64)tile.member(token) : (u64)tile.member(token) * gridDim.z + blockIdx.z) * a.rows; };
  _Pragma("unroll 1") for (int first = threadIdx.x / lanes; first < tile.count; first += in_flight * pass) {
    Four earlier[in_flight];
    UNROLL for (int i = 0; i < in_flight; i++) earlier[i] = load_four(out(first + i * pass), row, a.rows, a.adds);
    UNROLL for (int i = 0; i < in_flight; i++) {
      const int token = first + i * pass;
      if (token >= tile.count) break;
      Four four = load_four(products + token * stride, threadIdx.x % lanes * 4, stride);
      add_four(four, earlier[i]);
      if (a.gates) store_gated(a, tile.member(token), row, four);
      else store_four(out(token), row, a.rows, four);
    }
  }
}

template <class S>
DEVICE void multiply_batch(const ProductArgs& a) {
  release_next();
  if (a.members) await_previous();
  const int* members = a.members ? a.members + blockIdx.z * (1 + a.tokens) + 1 : nullptr;
  const int count = members ? members[-1] : a.tokens;
  for (int first = blockIdx.x * S::tokens; first < count; first += gridDim.x * S::tokens) {
    const Tile tile = {members, first, lesser(count - first, S::tokens)};
    float sums[S::tokens / 8][4] = {};
    multiply_tile<S>(a, tile, sums);
    store_tile<S>(a, tile, sums);
    __syncthreads();
  }
}

// product.go declares a kernel for each Shape.
#define RESIDENT_TILES(tokens) (tokens > 128 ? 1 : 2)
