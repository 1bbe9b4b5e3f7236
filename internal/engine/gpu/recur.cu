// Gated DeltaNet: see op.Recur. A block takes one value head (blockIdx.x) of one request (blockIdx.y), and keeps its
// matrix in registers while the tokens pass. All but the recurrence itself is done for a tile of tokens at once.
//
// Eight neighbouring lanes share two of the matrix's rows, one for each of two values, and each has 16 of their keys.

#define RECUR_TILE (RECUR_BLOCK / WARP)
#define KEY_LANES 8
#define LANE_QUADS (MAX_RECUR_HEAD / KEY_LANES / 4)
#define WARP_SHARE (MAX_RECUR_HEAD / WARP)

struct RecurArgs {
  const float *in, *convolution, *decay, *alpha_bias, *norm;
  float* state;
  const int* slots;  // may be null
  float* out;
  float eps;
  int key_heads, key_size, value_heads, value_size, taps, tiled;
  int tokens;  // of each request
};

struct __attribute__((aligned(16))) RecurTile {
  float vectors[RECUR_TILE][3][MAX_RECUR_HEAD];  // query, key and value, with zeros past their sizes; the output replaces the value
  float alpha[RECUR_TILE], beta[RECUR_TILE];
};

// A Channel is one value of the head's query, key or value, on its way through the convolution.
struct Channel {
  float weights[MAX_TAPS], window[MAX_TAPS];  // the newest last
  float* history;                             // null in a thread that has no channel
  int column, stride;

  __device__ Channel(const RecurArgs& a, float* histories) : weights(), window(), history(nullptr) {
    const int vector = threadIdx.x / MAX_RECUR_HEAD, i = threadIdx.x % MAX_RECUR_HEAD, head = blockIdx.x;
    const int key_head = a.tiled ? head % a.key_heads : head / (a.value_heads / a.key_heads);
    if (vector > 2 || i >= (vector < 2 ? a.key_size : a.value_size)) return;
    column = vector * a.key_heads * a.key_size + (vector < 2 ? key_head * a.key_size : head * a.value_size) + i;
    history = histories + vector * a.key_size + i, stride = 2 * a.key_size + a.value_size;
    UNROLL for (int j = 0; j < MAX_TAPS; j++) {
      const int tap = j - (MAX_TAPS - a.taps);
      if (tap >= 0) weights[j] = a.convolution[column * a.taps + tap];
      if (tap >= 1) window[j] = history[(tap - 1) * stride];
    }
  }

  __device__ float pass(float value) {
    float sum = 0;
    UNROLL for (int j = 0; j < MAX_TAPS; j++) {
      window[j] = j + 1 < MAX_TAPS ? window[j + 1] : value;
      sum += weights[j] * window[j];
    }
    return sum * sigmoid(sum);
  }

  __device__ void save(int taps) const {
    UNROLL for (int j = 1; j < MAX_TAPS; j++) {
      if (history && j > MAX_TAPS - taps) history[(j - (MAX_TAPS - taps) - 1) * stride] = window[j];
    }
  }
};

// warp_squares returns the sum of a vector's squares, and leaves each lane its share of the vector.
DEVICE float warp_squares(const float* vector, float (&share)[WARP_SHARE]) {
  float squares = 0;
  UNROLL for (int i = 0; i < WARP_SHARE; i++) {
    share[i] = vector[i * WARP + threadIdx.x % WARP];
    squares += share[i] * share[i];
  }
  return lane_sum(squares, WARP);
}

typedef float4 RecurRows[2][LANE_QUADS];

DEVICE float dot_quads(const float4 (&a)[LANE_QUADS], const float4 (&b)[LANE_QUADS]) {
  float even = 0, odd = 0;
  UNROLL for (int i = 0; i < LANE_QUADS; i++) {
    even += a[i].x * b[i].x, odd += a[i].y * b[i].y;
    even += a[i].z * b[i].z, odd += a[i].w * b[i].w;
  }
  return lane_sum(even + odd, KEY_LANES);
}

// recur_token decays the rows, corrects them, and reads them with the query.
DEVICE void recur_token(RecurTile& tile, int t, RecurRows& rows) {
  float4 query[LANE_QUADS], key[LANE_QUADS];
  UNROLL for (int i = 0; i < LANE_QUADS; i++) {
    query[i] = ((const float4*)tile.vectors[t][0])[i * KEY_LANES + threadIdx.x % KEY_LANES];
    key[i] = ((const float4*)tile.vectors[t][1])[i * KEY_LANES + threadIdx.x % KEY_LANES];
  }
  float2& values = ((float2*)tile.vectors[t][2])[threadIdx.x / KEY_LANES];
  const float alpha = tile.alpha[t], beta = tile.beta[t], value[] = {values.x, values.y};
  float out[2];
  UNROLL for (int r = 0; r < 2; r++) {
    const float change = beta * (value[r] - alpha * dot_quads(rows[r], key));
    UNROLL for (int i = 0; i < LANE_QUADS; i++) {
      float4& s = rows[r][i];
      s = make_float4(alpha * s.x + change * key[i].x, alpha * s.y + change * key[i].y, alpha * s.z + change * key[i].z, alpha * s.w + change * key[i].w);
    }
    out[r] = dot_quads(rows[r], query);
  }
  if (threadIdx.x % KEY_LANES == 0) values = make_float2(out[0], out[1]);
}

KERNEL(RECUR_BLOCK, 1) recur(RecurArgs a) {
  static_assert(RECUR_BLOCK / KEY_LANES * 2 == MAX_RECUR_HEAD && 3 * MAX_RECUR_HEAD + RECUR_TILE <= RECUR_BLOCK, "every row and channel needs its threads");
  __shared__ RecurTile tile;
  release_next();
  const int head = blockIdx.x, warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
  const int values = a.value_heads * a.value_size, channels = 2 * a.key_heads * a.key_size + values, width = channels + values + 2 * a.value_heads;
  const float* in = a.in + (u64)blockIdx.y * width;
  float* out = a.out + (u64)blockIdx.y * values + head * a.value_size;

  // The slots and the state come from the host or from earlier steps, so they need not wait.
  const int slot = a.slots ? a.slots[blockIdx.y] : 0;
  if (slot < 0) {
    await_previous();
    if (threadIdx.x < a.value_size) out[threadIdx.x] = 0;
    return;
  }
  const int matrix_size = a.value_size * a.key_size;
  float* state = a.state + ((u64)slot * a.value_heads + head) * (matrix_size + (a.taps - 1) * (2 * a.key_size + a.value_size));
  RecurRows rows = {};
  auto move_rows = [&](bool back) {
    UNROLL for (int r = 0; r < 2; r++) {
      UNROLL for (int i = 0; i < LANE_QUADS; i++) {
        const int value = threadIdx.x / KEY_LANES * 2 + r, key = 4 * (i * KEY_LANES + threadIdx.x % KEY_LANES);
        if (value >= a.value_size || key >= a.key_size) continue;
        float4& stored = *(float4*)(state + value * a.key_size + key);
        if (back) stored = rows[r][i];
        else rows[r][i] = stored;
      }
    }
  };
  move_rows(false);
  Channel channel(a, state + matrix_size);
  const float decay = a.decay[head], alpha_bias = a.alpha_bias[head];
  float norm[WARP_SHARE];
  UNROLL for (int i = 0; i < WARP_SHARE; i++) norm[i] = i * WARP + lane < a.value_size ? a.norm[i * WARP + lane] : 0;
  await_previous();

  for (int left = a.tokens; left > 0; left -= RECUR_TILE, in += RECUR_TILE * width, out += RECUR_TILE * values) {
    const int count = lesser(left, RECUR_TILE), spare = threadIdx.x - 3 * MAX_RECUR_HEAD;
    float gate[WARP_SHARE], share[WARP_SHARE], raw[RECUR_TILE];
    UNROLL for (int i = 0; i < WARP_SHARE; i++) {
      gate[i] = warp < count && i * WARP + lane < a.value_size ? in[warp * width + channels + head * a.value_size + i * WARP + lane] : 0;
    }
    UNROLL for (int t = 0; t < RECUR_TILE; t++) raw[t] = channel.history && t < count ? in[t * width + channel.column] : 0;
    if (spare < 0) {
      UNROLL for (int t = 0; t < RECUR_TILE; t++) {
        if (t >= count) break;
        tile.vectors[t][threadIdx.x / MAX_RECUR_HEAD][threadIdx.x % MAX_RECUR_HEAD] = channel.pass(raw[t]);
      }
    } else if (spare < count) {
      const float* logits = in + spare * width + channels + values + head;
      const float time = logits[a.value_heads] + alpha_bias;
      tile.beta[spare] = sigmoid(logits[0]);
      tile.alpha[spare] = expf(decay * (time > 20 ? time : log1pf(expf(time))));
    }
    __syncthreads();

    for (int v = warp; v < 2 * count; v += RECUR_TILE) {
      float* vector = tile.vectors[v / 2][v % 2];
      const float scale = rsqrtf((warp_squares(vector, share) + 1e-6f) * (v % 2 ? 1 : a.key_size));
      UNROLL for (int i = 0; i < WARP_SHARE; i++) vector[i * WARP + lane] = share[i] * scale;
    }
    __syncthreads();
    _Pragma("unroll 2") for (int t = 0; t < count; t++) recur_token(tile, t, rows);
    __syncthreads();

    if (warp < count) {
      const float scale = rsqrtf(warp_squares(tile.vectors[warp][2], share) / a.value_size + a.eps);
      UNROLL for (int i = 0; i < WARP_SHARE; i++) {
        if (i * WARP + lane < a.value_size) out[warp * values + i * WARP + lane] = share[i] * scale * norm[i] * gate[i] * sigmoid(gate[i]);
      }
    }
    __syncthreads();
  }
  move_rows(true);
  channel.save(a.taps);
}
