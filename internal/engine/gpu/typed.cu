// Every matrix-vector product for one weight type, on a Prepared input.
//
// A team of one or more warps takes ROWS rows and deals their groups out among its threads. blockIdx.y picks the rows,
// and blockIdx.x a token, or one of a token's choices of an expert. So tokens that share weights read them together.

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
  const u8 *first, *second, *third, *fourth;
  const Choice* choices;  // may be null
  float *out, *unrounded;
  u64* candidates;
  u64 expert_stride;  // in bytes
  int first_rows, second_rows, third_rows, fourth_rows;
  int groups;  // in a row
  int out_stride, active, team_shift, finish, prefetches;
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
  auto pass_to = [&](const u8* data, int rows) {
    if (share.first_row < share.rows) return;
    share = {data, rows, (share.first_row - share.rows) & -block_rows, share.column + share.rows};
  };
  pass_to(a.second, a.second_rows), pass_to(a.third, a.third_rows), pass_to(a.fourth, a.fourth_rows);
  return share;
}

// prefetch_groups starts all the fields of some groups on their way to the second-level cache.
template <int Plane = 0>
DEVICE void prefetch_groups(const Matrix& m, unsigned first, unsigned count, int thread, int threads) {
  constexpr int size = Matrix::field_size(Plane);
  if constexpr (size > 0) {
    const u8* start = m.plane<Plane, u8>() + (u64)first * Group::GROUP * size / BLOCK_VALUES;
    _Pragma("unroll 1") for (unsigned at = thread * 128; at < count * Group::GROUP * size / BLOCK_VALUES; at += threads * 128) prefetch(start + at);
    prefetch_groups<Plane + 1>(m, first, count, thread, threads);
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
  if (threadIdx.x == 0) a.candidates[blockIdx.x * gridDim.y + blockIdx.y] = best;
}

KERNEL(BLOCK, 2) TYPED(multiply)(TypedArgs a) {
  __shared__ float sums[BLOCK / WARP][ROWS];
  release_next();
  const bool gates = a.finish == GATE, mixes = a.finish == MIX;
  const int team = 1 << a.team_shift, block_rows = (BLOCK >> a.team_shift + gates) * ROWS, lane = threadIdx.x & team - 1;
  const Share share = my_share(a, block_rows);
  const u8* data = gates && threadIdx.x >= BLOCK / 2 ? a.second : share.data;
  const int team_row = share.first_row + ((threadIdx.x >> a.team_shift) * ROWS & block_rows - 1);
  if (a.choices) Group::set_up(), await_previous();
  if (a.choices && !mixes) data += a.choices[blockIdx.x].expert * a.expert_stride;

  // A team at the end repeats the last row instead of branching, and nobody stores the repeats.
  const int groups = mixes ? a.groups * a.active : a.groups;
  Matrix matrix = matrix_of(data, share.rows * a.groups);
  int column;
  auto seek = [&](int group) {
    column = lesser(group, groups - 1);
    if (!mixes) return;
    matrix.data = data + a.choices[blockIdx.x * a.active + column / a.groups].expert * a.expert_stride;
    column %= a.groups;
  };
  auto fetch = [&](int r) { return Group(matrix, lesser(team_row + r, share.rows - 1) * a.groups + column); };
  seek(lane);
  Group weights[ROWS] = {fetch(0), fetch(1), fetch(2), fetch(3)};
  if (a.prefetches && !mixes && groups > team && team_row + ROWS <= share.rows) prefetch_groups(matrix, team_row * a.groups, ROWS * a.groups, lane, team);
  if (!a.choices) Group::set_up(), await_previous();

  const int row = share.first_row + threadIdx.x;
  const bool stores = threadIdx.x < block_rows && row < share.rows;
  float* out = a.out + ((u64)blockIdx.x * a.out_stride + share.column + row);
  const float stored = stores && (a.finish == ADD || mixes || a.finish == GATE_STORED) ? *out : 0;

  const unsigned vector = (mixes ? blockIdx.x : blockIdx.x / a.active) * groups;
  float sum[ROWS] = {};
  _Pragma("unroll 1") for (int group = lane; group < groups; group += team) {
    const Operand<Group> x(a.in, vector + group);
    const bool more = group + team < groups;
    seek(group + team);
    UNROLL for (int r = 0; r < ROWS; r++) {
      sum[r] = x.add_product(weights[r], sum[r]);
      if (more) weights[r] = fetch(r);
    }
  }
  const float total = warp_sums(sum);
  if (threadIdx.x % 8 == 0) sums[threadIdx.x / WARP][threadIdx.x % WARP / 8] = total;
  __syncthreads();
  if (threadIdx.x >= WARP) return;

  auto product = [&](int block_row) {
    float sum = 0;
    _Pragma("unroll 1") for (int warp = 0; stores && warp < team / WARP; warp++) sum += sums[block_row / ROWS * (team / WARP) + warp][block_row % ROWS];
    return sum;
  };
  const float value = product(threadIdx.x);
  if (a.finish == HEAD) return finish_head(a, stores, row, value);
  if (!stores) return;
  if (gates || a.finish == GATE_STORED) {
    const float gate = gates ? value : stored, up = gates ? product(block_rows + threadIdx.x) : value;
    *out = gate * sigmoid(gate) * up * (a.choices ? a.choices[blockIdx.x].weight : 1);
  } else {
    *out = stored + value;
  }
}
