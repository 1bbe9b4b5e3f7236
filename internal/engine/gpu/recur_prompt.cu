// Gated DeltaNet for the tokens of a prompt. They must pass one after another, so the time goes by how quickly a block
// takes one. A head's matrix has a row for each value, and rows never mix, so each block takes only WARP of them
// (blockIdx.y) of one head (blockIdx.x). Its first SCAN_THREADS keep those rows in registers, two to each SCAN_LANES
// lanes, while the other warps make the next tile of tokens ready. A second kernel norms and gates whole heads.

#define SCAN_LANES 8
#define LANE_STEP (WARP / SCAN_LANES)  // between lanes that share rows, so that neighbours read the same keys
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

// Filters are the convolution's weights for each vector, tap and channel, with zeros where the head has none.
typedef float Filters[3][MAX_TAPS][MAX_RECUR_HEAD];

DEVICE void load_filters(const ScanArgs& a, const RecurHead& head, Filters& filters) {
  const int vector = threadIdx.x / MAX_RECUR_HEAD, channel = threadIdx.x % MAX_RECUR_HEAD;
  if (vector > 2) return;
  const bool inside = channel < (vector < 2 ? a.key_size : a.value_size);
  UNROLL for (int j = 0; j < MAX_TAPS; j++) {
    const int tap = j - (MAX_TAPS - a.taps);
    filters[vector][j][channel] = inside && tap >= 0 ? a.convolution[(head.column(a, vector) + channel) * a.taps + tap] : 0;
  }
}

// convolve_run filters a run of tokens, in the channels of a vector from `first` on that lie WARP apart. Where the
// head has no such tap or channel, it reads the nearest one, which a weight of zero then drops.
template <int Shares>
DEVICE void convolve_run(const ScanArgs& a, const RecurHead& head, const Filters& filters, int vector, int first, int token, float (&out)[RUN_TOKENS][Shares]) {
  const int size = vector < 2 ? a.key_size : a.value_size;
  float raw[RUN_TOKENS + MAX_TAPS - 1][Shares];
  UNROLL for (int t = 0; t < RUN_TOKENS + MAX_TAPS - 1; t++) {
    const float* row = head.raw(a, vector, max(lesser(token + t - (MAX_TAPS - 1), a.tokens - 1), 1 - a.taps));
    UNROLL for (int i = 0; i < Shares; i++) raw[t][i] = row[lesser(first + i * WARP, size - 1)];
  }
  UNROLL for (int i = 0; i < Shares; i++) {
    float weights[MAX_TAPS];
    UNROLL for (int j = 0; j < MAX_TAPS; j++) weights[j] = filters[vector][j][first + i * WARP];
    UNROLL for (int t = 0; t < RUN_TOKENS; t++) {
      float sum = 0;
      UNROLL for (int j = 0; j < MAX_TAPS; j++) sum += weights[j] * raw[t + j][i];
      out[t][i] = sum * sigmoid(sum);
    }
  }
}

// ready_tile is for the warps that do not scan.
DEVICE void ready_tile(const ScanArgs& a, const RecurHead& head, const Filters& filters, ScanTile& tile, int start) {
  const int warp = (threadIdx.x - SCAN_THREADS) / WARP, lane = threadIdx.x % WARP;
  const int vector = warp / TILE_RUNS, run = warp % TILE_RUNS * RUN_TOKENS;
  const int later = start + 2 * SCAN_TILE + run + lane % RUN_TOKENS, line = lane / RUN_TOKENS * WARP;
  if (later < a.tokens && line < (vector < 2 ? a.key_size : a.value_size)) prefetch(head.raw(a, vector, later) + line);
  if (vector < 2) {
    float mixed[RUN_TOKENS][HEAD_SHARES];
    convolve_run(a, head, filters, vector, lane, start + run, mixed);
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
  convolve_run(a, head, filters, vector, blockIdx.y * WARP + lane, start + run, mixed);
  UNROLL for (int t = 0; t < RUN_TOKENS; t++) tile.values[run + t][lane] = mixed[t][0];
  if (lane >= RUN_TOKENS) return;
  tile.beta[run + lane] = token < a.tokens ? sigmoid(beta) : 0;
  tile.alpha[run + lane] = token < a.tokens ? expf(decay * (time > 20 ? time : log1pf(expf(time)))) : 1;
}

// A scanning lane has one share of the keys of two rows, of which my_rows is the first.
DEVICE int my_share() { return threadIdx.x / LANE_STEP % SCAN_LANES; }
DEVICE int my_rows() { return 2 * (threadIdx.x / (LANE_STEP * SCAN_LANES) * LANE_STEP + threadIdx.x % LANE_STEP); }

typedef float4 ScanShare[SCAN_QUADS];

DEVICE void load_share(const float* vector, ScanShare& share) {
  UNROLL for (int i = 0; i < SCAN_QUADS; i++) share[i] = ((const float4*)vector)[i * SCAN_LANES + my_share()];
}

DEVICE float dot_shares(const ScanShare& a, const ScanShare& b) {
  float even = 0, odd = 0;
  UNROLL for (int i = 0; i < SCAN_QUADS; i++) {
    even += a[i].x * b[i].x, odd += a[i].y * b[i].y;
    even += a[i].z * b[i].z, odd += a[i].w * b[i].w;
  }
  return even + odd;
}

// add_shares gives each lane the sums over all that have a share of its rows.
template <int Count>
DEVICE void add_shares(float (&sums)[Count]) {
  UNROLL for (int mask = LANE_STEP; mask < LANE_STEP * SCAN_LANES; mask *= 2) {
    UNROLL for (int i = 0; i < Count; i++) sums[i] += __uint_as_float(shuffle_xor(__float_as_uint(sums[i]), mask));
  }
}

// scan_tile adds up each token's output together with what the next one recalls, so that neither waits for the other.
// It stores the outputs of count tokens.
DEVICE void scan_tile(const ScanTile& tile, ScanShare (&rows)[2], float* out, int stride, int count) {
  float read[2] = {};
  _Pragma("unroll 4") for (int t = 0; t < SCAN_TILE; t++) {
    ScanShare query, key;
    load_share(tile.vectors[0][t], query), load_share(tile.vectors[1][t], key);
    const float2 values = *(const float2*)&tile.values[t][my_rows()];
    const float alpha = tile.alpha[t], beta = tile.beta[t];
    float sums[] = {dot_shares(rows[0], key), dot_shares(rows[1], key), read[0], read[1]};
    add_shares(sums);
    if (t > 0 && t <= count) *(float2*)(out + (t - 1) * stride) = make_float2(sums[2], sums[3]);
    UNROLL for (int r = 0; r < 2; r++) {
      const float change = beta * ((r ? values.y : values.x) - alpha * sums[r]);
      UNROLL for (int i = 0; i < SCAN_QUADS; i++) {
        float4& s = rows[r][i];
        s = make_float4(fmaf(change, key[i].x, alpha * s.x), fmaf(change, key[i].y, alpha * s.y), fmaf(change, key[i].z, alpha * s.z), fmaf(change, key[i].w, alpha * s.w));
      }
      read[r] = dot_shares(rows[r], query);
    }
  }
  add_shares(read);
  if (count >= SCAN_TILE) *(float2*)(out + (SCAN_TILE - 1) * stride) = make_float2(read[0], read[1]);
}

KERNEL(RECUR_BLOCK, 1) recur_scan(ScanArgs a) {
  __shared__ ScanTile tiles[2];
  __shared__ Filters filters;
  release_next();
  await_previous();
  const RecurHead head(a, blockIdx.x);
  const bool scans = threadIdx.x < SCAN_THREADS;
  const int value = blockIdx.y * WARP + my_rows();
  ScanShare rows[2] = {};
  auto move_rows = [&](bool back) {
    UNROLL for (int i = 0; i < 2 * SCAN_QUADS; i++) {
      const int key = 4 * (i / 2 * SCAN_LANES + my_share());
      if (!scans || value >= a.value_size || key >= a.key_size) continue;
      float4& stored = *(float4*)(head.matrix + (value + i % 2) * a.key_size + key);
      if (back) stored = rows[i % 2][i / 2];
      else rows[i % 2][i / 2] = stored;
    }
  };
  move_rows(false);
  load_filters(a, head, filters);
  __syncthreads();
  const bool stores = my_share() == 0 && value < a.value_size;
  _Pragma("unroll 1") for (int start = -SCAN_TILE, ready = 0; start < a.tokens; start += SCAN_TILE, ready ^= 1) {
    if (!scans) {
      ready_tile(a, head, filters, tiles[ready], start + SCAN_TILE);
    } else if (start >= 0) {
      float* out = a.out + (u64)start * head.values + head.index * a.value_size + value;
      scan_tile(tiles[ready ^ 1], rows, out, head.values, stores ? a.tokens - start : 0);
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
