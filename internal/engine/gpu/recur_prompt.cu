// Gated DeltaNet for the tokens of a prompt. They must pass one after another, so the time goes by how quickly a block
// takes one. A head's matrix has a row for each value, and rows never mix, so each block takes only WARP of them
// (blockIdx.y) of one head (blockIdx.x). Its first SCAN_THREADS keep those rows in registers, two to each run of eight
// lanes, while the other warps make the next tile of tokens ready. A second kernel norms and gates whole heads.

#define SCAN_LANES 8
#define SCAN_THREADS (WARP / 2 * SCAN_LANES)
#define SCAN_QUADS (MAX_RECUR_HEAD / SCAN_LANES / 4)
#define HEAD_SHARES (MAX_RECUR_HEAD / WARP)
#define RUN_TOKENS 4  // of the query, the key or the value, that one warp makes ready
#define TILE_RUNS ((RECUR_BLOCK - SCAN_THREADS) / WARP / 3)
#define SCAN_TILE (TILE_RUNS * RUN_TOKENS)

struct ScanArgs {
  const float *in, *convolution, *decay, *alpha_bias, *norm;
  float* state;
  const int* slot;  // may be null
  float* out;
  u16* rounded;  // if set, it gets out as BF16 too
  float eps;
  int key_heads, key_size, value_heads, value_size, taps, tiled, tokens;
};

// A RecurHead is where one value head finds things. Its vectors are numbered: query, key, value.
struct RecurHead {
  int index, key_index, values, channels, width, own_channels;
  float *matrix, *history;

  __device__ RecurHead(const ScanArgs& a, int head) : index(head) {
    key_index = a.tiled ? head % a.key_heads : head / (a.value_heads / a.key_heads);
    values = a.value_heads * a.value_size, channels = 2 * a.key_heads * a.key_size + values;
    width = channels + values + 2 * a.value_heads, own_channels = 2 * a.key_size + a.value_size;
    matrix = a.state + ((u64)(a.slot ? *a.slot : 0) * a.value_heads + head) * (a.value_size * a.key_size + (a.taps - 1) * own_channels);
    history = matrix + a.value_size * a.key_size;
  }

  __device__ int column(const ScanArgs& a, int vector) const {
    return vector * a.key_heads * a.key_size + (vector < 2 ? key_index * a.key_size : index * a.value_size);
  }

  // raw returns a vector from before the convolution. The tokens before the first are in the history.
  __device__ const float* raw(const ScanArgs& a, int vector, int token) const {
    if (token >= 0) return a.in + (u64)token * width + column(a, vector);
    return history + (token + a.taps - 1) * own_channels + vector * a.key_size;
  }
};

// A ScanTile has zeros past the head's sizes. Tokens past the last leave the matrix as it is.
struct __attribute__((aligned(16))) ScanTile {
  float vectors[2][SCAN_TILE][MAX_RECUR_HEAD], values[SCAN_TILE][WARP], alpha[SCAN_TILE], beta[SCAN_TILE];
};

// convolve_run filters a run of tokens, in the channels of a vector from `first` on that lie WARP apart.
template <int Shares>
DEVICE void convolve_run(const ScanArgs& a, const RecurHead& head, int vector, int first, int token, float (&out)[RUN_TOKENS][Shares]) {
  const int size = vector < 2 ? a.key_size : a.value_size, unused = MAX_TAPS - a.taps;
  float raw[RUN_TOKENS + MAX_TAPS - 1][Shares];
  UNROLL for (int t = 0; t < RUN_TOKENS + MAX_TAPS - 1; t++) {
    const float* row = head.raw(a, vector, lesser(token + t - (MAX_TAPS - 1), a.tokens - 1)) + first;
    UNROLL for (int i = 0; i < Shares; i++) raw[t][i] = t >= unused && first + i * WARP < size ? row[i * WARP] : 0;
  }
  UNROLL for (int i = 0; i < Shares; i++) {
    const float* taps = a.convolution + (head.column(a, vector) + first + i * WARP) * a.taps - unused;
    float weights[MAX_TAPS];
    UNROLL for (int j = 0; j < MAX_TAPS; j++) weights[j] = j >= unused && first + i * WARP < size ? taps[j] : 0;
    UNROLL for (int t = 0; t < RUN_TOKENS; t++) {
      float sum = 0;
      UNROLL for (int j = 0; j < MAX_TAPS; j++) sum += weights[j] * raw[t + j][i];
      out[t][i] = sum * sigmoid(sum);
    }
  }
}

// ready_tile is for the warps that do not scan.
DEVICE void ready_tile(const ScanArgs& a, const RecurHead& head, ScanTile& tile, int start) {
  const int warp = (threadIdx.x - SCAN_THREADS) / WARP, lane = threadIdx.x % WARP;
  const int vector = warp / TILE_RUNS, run = warp % TILE_RUNS * RUN_TOKENS;
  if (vector < 2) {
    float mixed[RUN_TOKENS][HEAD_SHARES];
    convolve_run(a, head, vector, lane, start + run, mixed);
    UNROLL for (int t = 0; t < RUN_TOKENS; t++) {
      float squares = 0;
      UNROLL for (int i = 0; i < HEAD_SHARES; i++) squares += mixed[t][i] * mixed[t][i];
      const float scale = rsqrtf((lane_sum(squares, WARP) + 1e-6f) * (vector == 0 ? a.key_size : 1));
      UNROLL for (int i = 0; i < HEAD_SHARES; i++) tile.vectors[vector][run + t][i * WARP + lane] = mixed[t][i] * scale;
    }
    return;
  }
  const int token = start + run + lane % RUN_TOKENS;
  const float* logits = a.in + (u64)lesser(token, a.tokens - 1) * head.width + head.channels + head.values + head.index;
  const float beta = logits[0], time = logits[a.value_heads] + a.alpha_bias[head.index], decay = a.decay[head.index];
  float mixed[RUN_TOKENS][1];
  convolve_run(a, head, vector, blockIdx.y * WARP + lane, start + run, mixed);
  UNROLL for (int t = 0; t < RUN_TOKENS; t++) tile.values[run + t][lane] = mixed[t][0];
  if (lane >= RUN_TOKENS) return;
  tile.beta[run + lane] = token < a.tokens ? sigmoid(beta) : 0;
  tile.alpha[run + lane] = token < a.tokens ? expf(decay * (time > 20 ? time : log1pf(expf(time)))) : 1;
}

typedef float4 ScanShare[SCAN_QUADS];

DEVICE void load_share(const float* vector, ScanShare& share) {
  UNROLL for (int i = 0; i < SCAN_QUADS; i++) share[i] = ((const float4*)vector)[i * SCAN_LANES + threadIdx.x % SCAN_LANES];
}

DEVICE float dot_shares(const ScanShare& a, const ScanShare& b) {
  float even = 0, odd = 0;
  UNROLL for (int i = 0; i < SCAN_QUADS; i++) {
    even += a[i].x * b[i].x, odd += a[i].y * b[i].y;
    even += a[i].z * b[i].z, odd += a[i].w * b[i].w;
  }
  return even + odd;
}

// scan_tile reads each token's output while it recalls the next one's value, since both use the same matrix and
// neither then waits for the other's sums. out is null in the lanes that store nothing.
DEVICE void scan_tile(const ScanTile& tile, ScanShare (&rows)[2], float* out, int stride, int count) {
  UNROLL for (int t = 0; t <= SCAN_TILE; t++) {
    ScanShare query, key;
    float recalled[2] = {}, read[2] = {};
    if (t < SCAN_TILE) load_share(tile.vectors[1][t], key);
    if (t > 0) load_share(tile.vectors[0][t - 1], query);
    UNROLL for (int r = 0; r < 2 * (t < SCAN_TILE); r++) recalled[r] = dot_shares(rows[r], key);
    UNROLL for (int r = 0; r < 2 * (t > 0); r++) read[r] = dot_shares(rows[r], query);
    UNROLL for (int mask = 1; mask < SCAN_LANES; mask *= 2) {
      UNROLL for (int r = 0; r < 2 * (t < SCAN_TILE); r++) recalled[r] += __uint_as_float(shuffle_xor(__float_as_uint(recalled[r]), mask));
      UNROLL for (int r = 0; r < 2 * (t > 0); r++) read[r] += __uint_as_float(shuffle_xor(__float_as_uint(read[r]), mask));
    }
    if (t > 0 && t <= count && out) *(float2*)(out + (t - 1) * stride) = make_float2(read[0], read[1]);
    if (t == SCAN_TILE) break;

    const float alpha = tile.alpha[t], beta = tile.beta[t];
    UNROLL for (int r = 0; r < 2; r++) {
      const float change = beta * (tile.values[t][threadIdx.x / SCAN_LANES * 2 + r] - alpha * recalled[r]);
      UNROLL for (int i = 0; i < SCAN_QUADS; i++) {
        float4& s = rows[r][i];
        s = make_float4(fmaf(change, key[i].x, alpha * s.x), fmaf(change, key[i].y, alpha * s.y), fmaf(change, key[i].z, alpha * s.z), fmaf(change, key[i].w, alpha * s.w));
      }
    }
  }
}

KERNEL(RECUR_BLOCK, 1) recur_scan(ScanArgs a) {
  __shared__ ScanTile tiles[2];
  release_next();
  await_previous();
  const RecurHead head(a, blockIdx.x);
  const bool scans = threadIdx.x < SCAN_THREADS;
  const int value = blockIdx.y * WARP + threadIdx.x / SCAN_LANES * 2;
  ScanShare rows[2] = {};
  auto move_rows = [&](bool back) {
    UNROLL for (int i = 0; i < 2 * SCAN_QUADS; i++) {
      const int key = 4 * (i / 2 * SCAN_LANES + threadIdx.x % SCAN_LANES);
      if (!scans || value >= a.value_size || key >= a.key_size) continue;
      float4& stored = *(float4*)(head.matrix + (value + i % 2) * a.key_size + key);
      if (back) stored = rows[i % 2][i / 2];
      else rows[i % 2][i / 2] = stored;
    }
  };
  move_rows(false);
  const bool stores = threadIdx.x % SCAN_LANES == 0 && value < a.value_size;
  _Pragma("unroll 1") for (int start = -SCAN_TILE, ready = 0; start < a.tokens; start += SCAN_TILE, ready ^= 1) {
    if (!scans) {
      ready_tile(a, head, tiles[ready], start + SCAN_TILE);
    } else if (start >= 0) {
      float* out = a.out + (u64)start * head.values + head.index * a.value_size + value;
      scan_tile(tiles[ready ^ 1], rows, stores ? out : nullptr, head.values, a.tokens - start);
    }
    __syncthreads();
  }
  move_rows(true);
}

// keep_history moves the last tokens' channels into the history, which no block of the scan needs any longer.
DEVICE void keep_history(const ScanArgs& a, const RecurHead& head) {
  for (int at = threadIdx.x % WARP; at < head.own_channels; at += WARP) {
    const int vector = lesser(at / a.key_size, 2);
    for (int j = 0; j < a.taps - 1; j++) {
      head.history[j * head.own_channels + at] = head.raw(a, vector, a.tokens - (a.taps - 1) + j)[at - vector * a.key_size];
    }
  }
}

// recur_finish gives each head of a token (blockIdx.x) a warp.
KERNEL(BLOCK, 1) recur_finish(ScanArgs a) {
  release_next();
  await_previous();
  const int index = blockIdx.y * (BLOCK / WARP) + threadIdx.x / WARP, lane = threadIdx.x % WARP;
  if (index >= a.value_heads) return;
  const RecurHead head(a, index);
  const u64 first = (u64)blockIdx.x * head.values + index * a.value_size + lane;
  const float* gates = a.in + (u64)blockIdx.x * head.width + head.channels + index * a.value_size + lane;
  float read[HEAD_SHARES], gate[HEAD_SHARES], squares = 0;
  UNROLL for (int i = 0; i < HEAD_SHARES; i++) {
    const bool inside = i * WARP + lane < a.value_size;
    read[i] = inside ? a.out[first + i * WARP] : 0, gate[i] = inside ? gates[i * WARP] : 0;
    squares += read[i] * read[i];
  }
  const float scale = rsqrtf(lane_sum(squares, WARP) / a.value_size + a.eps);
  UNROLL for (int i = 0; i < HEAD_SHARES; i++) {
    if (i * WARP + lane >= a.value_size) break;
    const float out = read[i] * scale * a.norm[i * WARP + lane] * gate[i] * sigmoid(gate[i]);
    a.out[first + i * WARP] = out;
    if (a.rounded) a.rounded[first + i * WARP] = (u16)pack_bf16(out, 0);
  }
  if (blockIdx.x == 0) keep_history(a, head);
}
