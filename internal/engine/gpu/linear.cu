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
