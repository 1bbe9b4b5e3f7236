// Every matrix-vector product for one weight type, on a Prepared input.
//
// A team of one or more warps takes ROWS rows and deals their groups out among its threads. A block's teams make a tile,
// and it takes several tiles with no pause in its loads. blockIdx.y picks those, and blockIdx.x a token, or one of a
// token's choices of an expert. So tokens that share weights read them together.

enum Finish {
  STORE,
  ADD,
  GATE,         // half of a block's teams take the first matrix and half the second: silu(first) × second
  GATE_STORED,  // the same, where an earlier launch stored the first product
  MIX,          // a token's vectors, each by its own expert's matrix, all added
  HEAD,
};

struct TypedArgs {
  Prepared in;
  Preparer next;  // of what is written to out, for a later product; each block then has whole runs
  const u8 *first, *second, *third, *fourth;
  const Choice* choices;  // may be null
  float *out, *unrounded;
  u64* candidates;
  u64 expert_stride;  // in bytes
  int first_rows, second_rows, third_rows, fourth_rows;
  int second_block, third_block, fourth_block;  // at which those matrices take over
  int groups;  // in a row
  int tiles;  // of each block
  int out_stride, active, team_shift, finish;
  int follows_route;  // the choices may still be being made; this kernel holds the next one back until they are
  int early_turns;    // of the loop, whose weights are asked for at the start
  float eps;
};

// Operand is the part of the input that one group is multiplied by.
template <class G, bool = G::QUANTISED>
struct Operand {
  uint4 integers[2][2];
  float2 runs[2];

  __device__ Operand(const Prepared& in, unsigned group) {
    UNROLL for (int second = 0; second < 2; second++) {
      const unsigned run = G::run_of(group, second);
      integers[second][0] = *integers_of(in, 2 * run), integers[second][1] = *integers_of(in, 2 * run + 1);
      runs[second] = in.runs[run];
    }
  }

  __device__ float add_product(const G& weights, float sum) const {
    UNROLL for (int second = 0; second < 2; second++) {
      const Run run = weights.run(threadIdx.x % 8, second);
      int dot = 0;
      UNROLL for (int i = 0; i < 4; i++) {
        const uint4& x = integers[second][i / 2];
        dot = dot4<typename G::Code>(run.codes[i], i % 2 ? x.z : x.x, i % 2 ? x.w : x.y, dot);
      }
      sum += run.scale * runs[second].x * dot;
      if ((typename G::Code)255 > 0) sum -= run.offset * runs[second].y;
    }
    return sum;
  }
};

template <class G>
struct Operand<G, false> {
  float x[CHUNK];

  __device__ Operand(const Prepared& in, unsigned group) { load_floats(in.floats + (u64)group * CHUNK, true, x); }

  __device__ float add_product(const G& weights, float sum) const {
    float wide[CHUNK];
    weights.widen(wide);
    UNROLL for (int i = 0; i < CHUNK; i++) sum += wide[i] * x[i];
    return sum;
  }
};

// A Share is the rows of one matrix that a block takes.
struct Share {
  const u8* data;
  int rows, first_row;
  int column;  // of the matrix's first row in the output
};

DEVICE Share my_share(const TypedArgs& a, int block_rows) {
  Share share = {a.first, a.first_rows, (int)blockIdx.y * block_rows, 0};
  auto pass_to = [&](const u8* data, int rows, int block) {
    if (blockIdx.y >= block) share = {data, rows, (int)(blockIdx.y - block) * block_rows, share.column + share.rows};
  };
  pass_to(a.second, a.second_rows, a.second_block), pass_to(a.third, a.third_rows, a.third_block), pass_to(a.fourth, a.fourth_rows, a.fourth_block);
  return share;
}

// prefetch_group starts all the fields of a group on their way to the second-level cache.
template <int Plane = 0>
DEVICE void prefetch_group(const Matrix& m, unsigned group) {
  constexpr int size = Matrix::field_size(Plane);
  if constexpr (size > 0) {
    prefetch(m.plane<Plane, u8>() + (u64)group * Group::GROUP * size / BLOCK_VALUES);
    prefetch_group<Plane + 1>(m, group);
  }
}

// warp_sums adds up each of four values over the warp, and returns to lane 8r the sum of value r.
DEVICE float warp_sums(const float (&values)[ROWS]) {
  static_assert(ROWS == 4, "two exchanges leave each lane with one row");
  auto exchange = [](float low, float high, int mask) {
    const bool upper = threadIdx.x & mask;
    return (upper ? high : low) + __uint_as_float(shuffle_xor(__float_as_uint(upper ? low : high), mask));
  };
  return lane_sum(exchange(exchange(values[0], values[2], 16), exchange(values[1], values[3], 16), 8), 8);
}

DEVICE void finish_head(const TypedArgs& a, bool wanted, int row, float logit) {
  const u64 at = (u64)blockIdx.x * a.out_stride + row;
  if (wanted && a.unrounded) {
    a.unrounded[at] = logit;
    logit = from_bf16(to_bf16(logit));
  }
  if (wanted) a.out[at] = logit;
  const u64 best = warp_max(wanted ? candidate(logit, row) : 0);
  if (wanted && row % WARP == 0) a.candidates[blockIdx.x * ((a.out_stride + WARP - 1) / WARP) + row / WARP] = best;
}

// expert_of goes past the first-level cache, since it may be called before await_previous.
DEVICE int expert_of(const Choice& choice) { return *(const volatile int*)&choice.expert; }

KERNEL(BLOCK, 2) TYPED(multiply)(TypedArgs a) {
  __shared__ float sums[MAX_TILES][BLOCK / WARP][ROWS], warp_squares[BLOCK / WARP];
  const bool gates = a.finish == GATE, mixes = a.finish == MIX, waits_first = a.choices && a.follows_route;
  const int team = 1 << a.team_shift, lane = threadIdx.x & team - 1;
  const int tile_rows = (BLOCK >> a.team_shift + gates) * ROWS, block_rows = a.tiles * tile_rows;
  const Share share = my_share(a, block_rows);
  const int end = lesser(share.first_row + block_rows, share.rows);
  const u8* data = gates && threadIdx.x >= BLOCK / 2 ? a.second : share.data;
  int team_row = share.first_row + ((threadIdx.x >> a.team_shift) * ROWS & tile_rows - 1);
  if (waits_first) Group::set_up(), await_previous();
  if (waits_first || !a.follows_route) release_next();
  if (a.choices && !mixes) data += expert_of(a.choices[blockIdx.x]) * a.expert_stride;

  // A team at the end repeats the last row instead of branching, and nobody stores the repeats.
  const int groups = mixes ? a.groups * a.active : a.groups;
  Matrix matrix = matrix_of(data, share.rows * a.groups);
  int column;
  auto seek = [&](int group) {
    column = lesser(group, groups - 1);
    if (!mixes) return;
    matrix.data = data + expert_of(a.choices[blockIdx.x * a.active + column / a.groups]) * a.expert_stride;
    column %= a.groups;
  };
  auto group_of = [&](int r) -> unsigned { return lesser(team_row + r, share.rows - 1) * a.groups + column; };
  seek(lane);
  Group weights[ROWS] = {{matrix, group_of(0)}, {matrix, group_of(1)}, {matrix, group_of(2)}, {matrix, group_of(3)}};
  _Pragma("unroll 1") for (int turn = 1; turn < a.early_turns; turn++) {
    seek(lane + turn * team);
    UNROLL for (int r = 0; r < ROWS; r++) prefetch_group(matrix, group_of(r));
  }
  if (!waits_first) Group::set_up(), await_previous(), release_next();

  // What only the ending needs is asked for now.
  const int row = share.first_row + threadIdx.x, vector = mixes ? blockIdx.x : blockIdx.x / a.active, runs = runs_in_vector(a.in);
  const bool stores = row < end;
  float* out = a.out + ((u64)blockIdx.x * a.out_stride + share.column + row);
  const float stored = stores && (a.finish == ADD || mixes || a.finish == GATE_STORED) ? *out : 0;
  const float weight = stores && a.choices && !mixes ? a.choices[blockIdx.x].weight : 1;
  const Factors factors = load_factors(a.next, blockIdx.x, row, stores);
  float squares = a.in.squares && threadIdx.x < runs ? a.in.squares[vector * runs + threadIdx.x] : 0;

  _Pragma("unroll 1") for (int tile = 0, next_row = share.first_row + tile_rows; next_row - tile_rows < end; tile++, next_row += tile_rows) {
    float sum[ROWS] = {};
    _Pragma("unroll 1") for (int group = lane; group < groups; group += team) {
      const Operand<Group> x(a.in, vector * groups + group);
      const bool in_tile = group + team < groups, more = in_tile || next_row < end;
      if (!in_tile) team_row += tile_rows;
      if (more) seek(in_tile ? group + team : lane);
      UNROLL for (int r = 0; r < ROWS; r++) {
        sum[r] = x.add_product(weights[r], sum[r]);
        if (more) weights[r] = Group(matrix, group_of(r));
      }
    }
    const float total = warp_sums(sum);
    if (threadIdx.x % 8 == 0) sums[tile][threadIdx.x / WARP][threadIdx.x % WARP / 8] = total;
  }
  _Pragma("unroll 1") for (int run = threadIdx.x + BLOCK; a.in.squares && run < runs; run += BLOCK) squares += a.in.squares[vector * runs + run];
  squares = lane_sum(squares, WARP);
  if (threadIdx.x % WARP == 0) warp_squares[threadIdx.x / WARP] = squares;
  __syncthreads();
  if (threadIdx.x / WARP * WARP >= block_rows) return;

  // Each thread that is left finishes one row.
  squares = 0;
  UNROLL for (int warp = 0; warp < BLOCK / WARP; warp++) squares += warp_squares[warp];
  const float scale = a.in.squares ? rsqrtf(squares / a.in.width + a.eps) : 1;
  auto product = [&](int first_warp) {
    const int tile = threadIdx.x >> __ffs(tile_rows) - 1, warps = team / WARP;
    first_warp += (threadIdx.x & tile_rows - 1) / ROWS * warps;
    float sum = 0;
    _Pragma("unroll 1") for (int warp = 0; stores && warp < warps; warp++) sum += sums[tile][first_warp + warp][threadIdx.x % ROWS];
    return sum * scale;
  };
  float value = product(0);
  if (a.finish == HEAD) return finish_head(a, stores, row, value);
  if (gates || a.finish == GATE_STORED) {
    const float gate = gates ? value : stored, up = gates ? product(BLOCK / WARP / 2) : value;
    value = gate * sigmoid(gate) * up * weight;
  } else {
    value += stored;
  }
  if (stores) *out = value;
  if (a.next.to.floats) store_prepared(a.next, blockIdx.x, row, stores, value, factors);
}
