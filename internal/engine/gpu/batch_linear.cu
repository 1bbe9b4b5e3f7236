// Matrix products for a batch of tokens, on tensor cores.
//
// A block multiplies TILE_TOKENS inputs by TILE_ROWS rows, and each of its warps 16 inputs by WARP_ROWS. An input is
// split into two BF16 parts, which keeps 16 of its bits: a prompt then leaves nearly the state that single steps would.

#define SLICE 4  // chunks of each row that are multiplied at a time: one for each lane of a quad
#define WARP_ROWS (TILE_ROWS * TENSOR_BLOCK / BLOCK)

DEVICE int warp_row() { return threadIdx.x / TENSOR_BLOCK * WARP_ROWS; }

struct Batch {
  const Choice* choices;  // if set, blockIdx.x is an expert; else it is a tile of tokens
  int tokens, active;
  int rank;  // an expert takes the tokens that gave it this rank, or if it is negative, every choice of it
};

// Members are the tokens or the choices that a block multiplies. Their order changes no result.
struct Members {
  int count;
  int at[MAX_BATCH];
};

DEVICE void gather(const Batch& batch, Members& members) {
  if (threadIdx.x == 0) members.count = batch.choices ? 0 : lesser(TILE_TOKENS, batch.tokens - blockIdx.x * TILE_TOKENS);
  __syncthreads();
  if (batch.choices) {
    const bool any = batch.rank < 0;
    _Pragma("unroll 1") for (int i = threadIdx.x; i < batch.tokens * (any ? batch.active : 1); i += BLOCK) {
      if (batch.choices[any ? i : i * batch.active + batch.rank].expert == blockIdx.x) members.at[atomicAdd(&members.count, 1)] = i;
    }
  } else if (threadIdx.x < TILE_TOKENS) {
    members.at[threadIdx.x] = blockIdx.x * TILE_TOKENS + threadIdx.x;
  }
  __syncthreads();
}

struct Slice {
  uint4 x[TILE_TOKENS][2 * SLICE], weights[TILE_ROWS][SLICE];
};

// x_slot places four floats so that readers do not meet in a bank. Both halves of 32 bytes must stay together, or
// their copy is split and takes several times as long.
DEVICE int x_slot(int token, int piece) { return piece ^ token % 2; }

// multiply_slice lets each lane take one whole chunk, as any order of a sum's terms will do if both sides share it.
template <bool Normed>
DEVICE void multiply_slice(const Slice& slice, uint4 norm, float (&sums)[WARP_ROWS / 8][4], float (&squares)[2]) {
  unsigned high[2][4], low[2][4];
  float gain[CHUNK];
  widen_bf16(norm, gain);
  UNROLL for (int t = 0; t < 2; t++) {
    const int token = my_token() + 8 * t;
    UNROLL for (int half = 0; half < 2; half++) {
      const float4 four = (const float4&)slice.x[token][x_slot(token, 2 * quad_lane() + half)];
      float x[] = {four.x, four.y, four.z, four.w};
      UNROLL for (int i = 0; i < 4 * Normed; i++) squares[t] += x[i] * x[i], x[i] *= gain[4 * half + i];
      UNROLL for (int pair = 0; pair < 2; pair++) {
        const unsigned rounded = high[half][2 * pair + t] = pack_bf16(x[2 * pair], x[2 * pair + 1]);
        low[half][2 * pair + t] = pack_bf16(x[2 * pair] - __uint_as_float(rounded << 16), x[2 * pair + 1] - __uint_as_float(rounded & 0xffff0000u));
      }
    }
  }
  UNROLL for (int r = 0; r < WARP_ROWS / 8; r++) {
    const uint4 w = slice.weights[warp_row() + r * 8 + my_quad()][quad_lane()];
    // A tensor core truncates where it adds, which would shrink a long sum, so it is given only short ones.
    float part[4] = {};
    multiply_add_bf16(part, low[0], w.x, w.y), multiply_add_bf16(part, low[1], w.z, w.w);
    multiply_add_bf16(part, high[0], w.x, w.y), multiply_add_bf16(part, high[1], w.z, w.w);
    UNROLL for (int i = 0; i < 4; i++) sums[r][i] += part[i];
  }
}

// multiply_batch calls store(member, row, product, next row's product) for each even row of the block's tile.
// `input_of` gives a member's row of in.x, and `weights_of` a row's weights.
template <bool Normed, class InputOf, class WeightsOf, class Store>
DEVICE void multiply_batch(const Input& in, const Batch& batch, InputOf input_of, WeightsOf weights_of, Store store) {
  __shared__ Members members;
  __shared__ Slice slices[2];
  await_previous();
  gather(batch, members);
  const int first_row = blockIdx.y * TILE_ROWS;
  const int x_pass = BLOCK / (2 * SLICE), row_pass = BLOCK / SLICE;  // rows that the block copies at once

  for (int first = 0; first < members.count; first += TILE_TOKENS) {
    // Past the end, the last row is repeated and inputs are zero. Nobody stores those products.
    unsigned x[TILE_TOKENS / x_pass];
    const uint4* weights[TILE_ROWS / row_pass];
    UNROLL for (int i = 0; i < TILE_TOKENS / x_pass; i++) {
      const int member = members.at[lesser(first + i * x_pass + threadIdx.x / (2 * SLICE), members.count - 1)];
      x[i] = input_of(member) * in.chunks * 2;
    }
    UNROLL for (int i = 0; i < TILE_ROWS / row_pass; i++) weights[i] = weights_of(lesser(first_row + i * row_pass + threadIdx.x / SLICE, in.rows - 1));
    uint4 next_norm;
    auto fetch = [&](int start) {
      Slice& slice = slices[start / SLICE % 2];
      const int piece = threadIdx.x % (2 * SLICE), at = 2 * start + piece, chunk = start + quad_lane();
      next_norm = Normed && chunk < in.chunks ? in.norm[chunk] : zero_chunk();
      const uint4* column = (const uint4*)in.x + lesser(at, 2 * in.chunks - 1);
      UNROLL for (int i = 0; i < TILE_TOKENS / x_pass; i++) {
        const int token = i * x_pass + threadIdx.x / (2 * SLICE);
        start_copy(&slice.x[token][x_slot(token, piece)], column + x[i], at < 2 * in.chunks && first + token < members.count);
      }
      UNROLL for (int i = 0; i < TILE_ROWS / row_pass; i++) {
        start_copy(&slice.weights[i * row_pass + threadIdx.x / SLICE][quad_lane()], weights[i] + lesser(chunk, in.chunks - 1), chunk < in.chunks);
      }
    };

    float sums[WARP_ROWS / 8][4] = {}, squares[2] = {};
    fetch(0);
    _Pragma("unroll 1") for (int start = 0; start < in.chunks; start += SLICE) {
      const uint4 norm = next_norm;
      finish_copies();
      if (start + SLICE < in.chunks) fetch(start + SLICE);
      multiply_slice<Normed>(slices[start / SLICE % 2], norm, sums, squares);
    }
    UNROLL for (int t = 0; t < 2 * Normed; t++) squares[t] = lane_sum(squares[t], 4);
    __syncthreads();

    UNROLL for (int t = 0; t < 2; t++) {
      const float scale = Normed ? rsqrtf(squares[t] / (in.chunks * CHUNK) + in.eps) : 1;
      const int slot = first + my_token() + 8 * t;
      if (slot >= members.count) continue;
      const int member = members.at[slot];
      UNROLL for (int r = 0; r < WARP_ROWS / 8; r++) {
        const int row = first_row + warp_row() + r * 8 + 2 * quad_lane();
        if (row >= in.rows) break;
        store(member, row, sums[r][2 * t] * scale, sums[r][2 * t + 1] * scale);
      }
    }
  }
}

template <class Args>
struct Batched {
  Args op;
  Batch batch;
};

template <bool Add>
DEVICE void store_pair(float* out, int rows, int token, int row, float first, float second) {
  out += (u64)token * rows + row;
  out[0] = Add ? out[0] + first : first;
  if (row + 1 < rows) out[1] = Add ? out[1] + second : second;
}

template <bool Normed>
DEVICE void batch_project(const ProjectArgs& a, const Batch& batch) {
  multiply_batch<Normed>(
      a.in, batch, [](int token) { return token; }, [&](int row) { return matrix_with(a, row) + (u64)row * a.in.chunks; },
      [&](int token, int row, float first, float second) { store_pair<!Normed>(a.out, a.in.rows, token, row, first, second); });
}

// These ask for one block on a multiprocessor: given a lower cap on registers, the compiler fills it and spills a few.
KERNEL(BLOCK, 1) batch_project_normed(Batched<ProjectArgs> a) { batch_project<true>(a.op, a.batch); }
KERNEL(BLOCK, 1) batch_project_residual(Batched<ProjectArgs> a) { batch_project<false>(a.op, a.batch); }

// batch_gate counts the rows of both matrices in in.rows, and takes them in turns.
KERNEL(BLOCK, 1) batch_gate(Batched<GateArgs> batched) {
  const GateArgs& a = batched.op;
  multiply_batch<true>(
      a.in, batched.batch, [&](int choice) { return choice / batched.batch.active; },
      [&](int row) { return (row % 2 ? a.ups : a.gates) + blockIdx.x * a.expert_stride + (u64)(row / 2) * a.in.chunks; },
      [&](int choice, int row, float gated, float up) {
        a.out[((u64)choice * a.in.rows + row) / 2] = silu(gated) * up * (a.choices ? a.choices[choice].weight : 1);
      });
}

// batch_mix is launched for each rank in turn, so that a token's experts are added one by one, in a fixed order.
KERNEL(BLOCK, 1) batch_mix(Batched<MixArgs> batched) {
  const MixArgs& a = batched.op;
  multiply_batch<false>(
      a.in, batched.batch, [&](int token) { return token * batched.batch.active + batched.batch.rank; },
      [&](int row) { return a.downs + blockIdx.x * a.expert_stride + (u64)row * a.in.chunks; },
      [&](int token, int row, float first, float second) { store_pair<true>(a.out, a.in.rows, token, row, first, second); });
}
