// Matrix-vector products, which are nearly all of a step's time, with their neighbours fused in.
//
// A team of one or more warps takes ROWS rows and deals their chunks out among its threads. Each thread keeps
// DEPTH chunks of each row in flight. The RMS norm's scale is applied to the sums, so that the input is read once.

struct Input {
  const float* x;
  const uint4* norm;
  float eps;
  int chunks;      // in a row
  int team_shift;  // a team is 1 << team_shift threads
  int rows;
};

typedef const uint4* Rows[ROWS];
typedef float WarpSums[BLOCK / WARP][ROWS + 1];  // the last is the sum of the input's squares

DEVICE int teams_in_block(const Input& in) { return BLOCK >> in.team_shift; }
DEVICE int my_team(const Input& in) { return blockIdx.x * teams_in_block(in) + (threadIdx.x >> in.team_shift); }

// multiply leaves each warp's share of the products in `sums`. `place` gives a chunk's offset from its row, and
// `ready` runs between the first loads of weights and the first of the input.
template <bool Normed, class Place, class Ready>
DEVICE void multiply(const Input& in, const Rows& rows, WarpSums& sums, Place place, Ready ready) {
  const int team = 1 << in.team_shift;
  uint4 weights[DEPTH][ROWS], norm[DEPTH];
  auto fetch = [&](int d, int chunk) {
    UNROLL for (int r = 0; r < ROWS; r++) weights[d][r] = zero_chunk();
    norm[d] = zero_chunk();
    if (chunk < in.chunks) {
      UNROLL for (int r = 0; r < ROWS; r++) weights[d][r] = load_once(rows[r] + place(chunk));
      if (Normed) norm[d] = in.norm[chunk];
    }
  };

  int chunk = threadIdx.x & (team - 1);
  UNROLL for (int d = 0; d < DEPTH; d++) fetch(d, chunk + d * team);
  ready();

  float sum[ROWS + 1] = {};
  for (; chunk < in.chunks; chunk += DEPTH * team) {
    float x[DEPTH][CHUNK];
    UNROLL for (int d = 0; d < DEPTH; d++) load_floats(in.x + (chunk + d * team) * CHUNK, chunk + d * team < in.chunks, x[d]);
    UNROLL for (int d = 0; d < DEPTH; d++) {
      float wide[CHUNK];
      if (Normed) {
        widen_bf16(norm[d], wide);
        UNROLL for (int i = 0; i < CHUNK; i++) sum[ROWS] += x[d][i] * x[d][i], x[d][i] *= wide[i];
      }
      UNROLL for (int r = 0; r < ROWS; r++) {
        widen_bf16(weights[d][r], wide);
        UNROLL for (int i = 0; i < CHUNK; i++) sum[r] += wide[i] * x[d][i];
      }
      fetch(d, chunk + (d + DEPTH) * team);
    }
  }
  UNROLL for (int r = 0; r < ROWS + Normed; r++) {
    sum[r] = lane_sum(sum[r], WARP);
    if (threadIdx.x % WARP == 0) sums[threadIdx.x / WARP][r] = sum[r];
  }
  __syncthreads();
}

// product returns the result for one of the block's rows, which are numbered team by team.
template <bool Normed>
DEVICE float product(const Input& in, const WarpSums& sums, int row) {
  const int warps = (1 << in.team_shift) / WARP, first = row / ROWS * warps;
  float sum = 0, squares = 0;
  for (int warp = first; warp < first + warps; warp++) {
    sum += sums[warp][row % ROWS];
    if (Normed) squares += sums[warp][ROWS];
  }
  return Normed ? sum * rsqrtf(squares / (in.chunks * CHUNK) + in.eps) : sum;
}

struct InOrder {
  __device__ int operator()(int chunk) const { return chunk; }
};

// my_row returns the row whose result this thread stores, or -1.
DEVICE int my_row(const Input& in, int rows_a_team) {
  const int count = teams_in_block(in) * rows_a_team, row = blockIdx.x * count + threadIdx.x;
  return threadIdx.x < count && row < in.rows ? row : -1;
}

// A team at the end repeats the last row instead of branching, and nobody stores the repeats.
DEVICE int team_row(const Input& in, int rows_a_team, int r) { return lesser(my_team(in) * rows_a_team + r, in.rows - 1); }

DEVICE void team_rows(const Input& in, const uint4* matrix, int chunks, Rows& rows) {
  UNROLL for (int r = 0; r < ROWS; r++) rows[r] = matrix + (u64)team_row(in, ROWS, r) * chunks;
}

struct ProjectArgs {
  Input in;
  const uint4 *first, *second, *third;
  float* out;
  int second_start, third_start;  // the rows at which those matrices take over
};

// matrix_with returns the matrix that has the row, moved back so that the row's own number finds it.
DEVICE const uint4* matrix_with(const ProjectArgs& a, int row) {
  const uint4* matrix = row < a.second_start ? a.first : row < a.third_start ? a.second : a.third;
  const int start = row < a.second_start ? 0 : row < a.third_start ? a.second_start : a.third_start;
  return matrix - (u64)start * a.in.chunks;
}

// project either reads the residual stream through a norm, or adds to it.
template <bool Normed>
DEVICE void project(const ProjectArgs& a) {
  __shared__ WarpSums sums;
  release_next();
  // All but the last matrix have a multiple of ROWS rows, so no team straddles two.
  Rows rows;
  team_rows(a.in, matrix_with(a, team_row(a.in, ROWS, 0)), a.in.chunks, rows);
  const int row = my_row(a.in, ROWS);
  float residual = 0;
  multiply<Normed>(a.in, rows, sums, InOrder(), [&] {
    await_previous();
    if (!Normed && row >= 0) residual = a.out[row];
  });
  if (row >= 0) a.out[row] = residual + product<Normed>(a.in, sums, threadIdx.x);
}

KERNEL(BLOCK, RESIDENT) project_normed(ProjectArgs a) { project<true>(a); }
KERNEL(BLOCK, RESIDENT) project_residual(ProjectArgs a) { project<false>(a); }

struct Choice {
  int expert;
  float weight;
};

struct GateArgs {
  Input in;
  const uint4 *gates, *ups;
  const Choice* choices;  // null in a dense model; else blockIdx.y picks one
  float* out;
  u64 expert_stride;  // in chunks
};

DEVICE float silu(float x) { return x / (1 + expf(-x)); }

KERNEL(BLOCK, RESIDENT) gate(GateArgs a) {
  __shared__ WarpSums sums;
  release_next();
  Choice choice = {0, 1};
  if (a.choices) {
    await_previous();
    choice = a.choices[blockIdx.y];
  }
  Rows rows;
  UNROLL for (int r = 0; r < ROWS; r++) {
    rows[r] = (r % 2 ? a.ups : a.gates) + choice.expert * a.expert_stride + (u64)team_row(a.in, ROWS / 2, r / 2) * a.in.chunks;
  }
  multiply<true>(a.in, rows, sums, InOrder(), [] { await_previous(); });
  if (const int row = my_row(a.in, ROWS / 2); row >= 0) {
    const float gated = product<true>(a.in, sums, 2 * threadIdx.x), up = product<true>(a.in, sums, 2 * threadIdx.x + 1);
    a.out[blockIdx.y * a.in.rows + row] = silu(gated) * up * choice.weight;
  }
}

struct MixArgs {
  Input in;  // the chosen experts' vectors, as one long one
  const uint4* downs;
  const Choice* choices;
  float* out;
  u64 expert_stride;
  int expert_chunks;  // in a row of one expert
};

KERNEL(BLOCK, RESIDENT) mix(MixArgs a) {
  __shared__ WarpSums sums;
  release_next();
  Rows rows;
  team_rows(a.in, a.downs, a.expert_chunks, rows);
  await_previous();
  const int row = my_row(a.in, ROWS);
  const float residual = row >= 0 ? a.out[row] : 0;
  auto place = [&](unsigned chunk) { return a.choices[chunk / a.expert_chunks].expert * a.expert_stride + chunk % a.expert_chunks; };
  multiply<false>(a.in, rows, sums, place, [] {});
  if (row >= 0) a.out[row] = residual + product<false>(a.in, sums, threadIdx.x);
}

struct HeadArgs {
  Input in;
  const uint4* weights;
  float *logits, *unrounded;
  u64* candidates;  // one for each block
};

KERNEL(BLOCK, RESIDENT) head(HeadArgs a) {
  static_assert(BLOCK / WARP * ROWS <= WARP, "the first warp must hold all of a block's logits");
  __shared__ WarpSums sums;
  release_next();
  Rows rows;
  team_rows(a.in, a.weights, a.in.chunks, rows);
  multiply<true>(a.in, rows, sums, InOrder(), [] { await_previous(); });
  if (threadIdx.x >= WARP) return;
  u64 best = 0;
  if (const int row = my_row(a.in, ROWS); row >= 0) {
    float logit = product<true>(a.in, sums, threadIdx.x);
    if (a.unrounded) {
      a.unrounded[row] = logit;
      logit = from_bf16(to_bf16(logit));
    }
    a.logits[row] = logit;
    best = candidate(logit, row);
  }
  best = warp_max(best);
  if (threadIdx.x == 0) a.candidates[blockIdx.x] = best;
}
