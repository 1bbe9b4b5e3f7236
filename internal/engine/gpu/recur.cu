// Gated DeltaNet for one token of each request: see op.Recur. A block takes one value head (blockIdx.x) of one request
// (blockIdx.y), and has its matrix in registers by the time that the token arrives.
//
// Eight neighbouring lanes share two of the matrix's rows, one for each of two values, and each has 16 of their keys.

#define KEY_LANES 8
#define LANE_QUADS (MAX_RECUR_HEAD / KEY_LANES / 4)

struct RecurArgs {
  const float *in, *convolution, *decay, *alpha_bias, *norm;
  float* state;
  const int* slots;  // may be null
  float* out;
  Preparer next;  // of out, for a later product
  float eps;
  int key_heads, key_size, value_heads, value_size, taps, tiled;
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

DEVICE float dot_quads(const float4 (&a)[LANE_QUADS], const float4 (&b)[LANE_QUADS]) {
  float even = 0, odd = 0;
  UNROLL for (int i = 0; i < LANE_QUADS; i++) {
    even += a[i].x * b[i].x, odd += a[i].y * b[i].y;
    even += a[i].z * b[i].z, odd += a[i].w * b[i].w;
  }
  return lane_sum(even + odd, KEY_LANES);
}

// store_recurred is called by the warps that have a thread for each of the head's values.
DEVICE void store_recurred(const RecurArgs& a, float value) {
  const int i = blockIdx.x * a.value_size + threadIdx.x;
  const bool wanted = threadIdx.x < a.value_size;
  if (wanted) a.out[blockIdx.y * a.value_heads * a.value_size + i] = value;
  if (a.next.to.floats) store_prepared(a.next, blockIdx.y, i, wanted, value, load_factors(a.next, blockIdx.y, i, wanted));
}

KERNEL(RECUR_BLOCK, 1) recur(RecurArgs a) {
  static_assert(RECUR_BLOCK / KEY_LANES * 2 == MAX_RECUR_HEAD && 4 * WARP == MAX_RECUR_HEAD, "every row and channel needs its threads");
  // The query, the key, the value and the output, with zeros past their sizes.
  __shared__ __attribute__((aligned(16))) float vectors[4][MAX_RECUR_HEAD];
  release_next();
  const int head = blockIdx.x, first_row = threadIdx.x / KEY_LANES * 2;
  const int values = a.value_heads * a.value_size, channels = 2 * a.key_heads * a.key_size + values;
  const float* in = a.in + (u64)blockIdx.y * (channels + values + 2 * a.value_heads);
  const bool has_value = threadIdx.x < a.value_size;

  // The slots and the state come from the host or from earlier steps, so they need not wait.
  const int slot = a.slots ? a.slots[blockIdx.y] : 0;
  if (slot < 0) {
    await_previous();
    if (threadIdx.x < MAX_RECUR_HEAD) store_recurred(a, 0);
    return;
  }
  const int matrix_size = a.value_size * a.key_size;
  float* state = a.state + ((u64)slot * a.value_heads + head) * (matrix_size + (a.taps - 1) * (2 * a.key_size + a.value_size));
  float4 rows[2][LANE_QUADS] = {};
  auto move_rows = [&](bool back) {
    UNROLL for (int r = 0; r < 2; r++) {
      UNROLL for (int i = 0; i < LANE_QUADS; i++) {
        const int key = 4 * (i * KEY_LANES + threadIdx.x % KEY_LANES);
        if (first_row + r >= a.value_size || key >= a.key_size) continue;
        float4& stored = *(float4*)(state + (first_row + r) * a.key_size + key);
        if (back) stored = rows[r][i];
        else rows[r][i] = stored;
      }
    }
  };
  move_rows(false);
  Channel channel(a, state + matrix_size);
  const float decay = a.decay[head], alpha_bias = a.alpha_bias[head], gain = has_value ? a.norm[threadIdx.x] : 0;
  await_previous();

  const float raw = channel.history ? in[channel.column] : 0, gate = has_value ? in[channels + head * a.value_size + threadIdx.x] : 0;
  const float beta_logit = in[channels + values + head], time = in[channels + values + a.value_heads + head] + alpha_bias;
  vectors[threadIdx.x / MAX_RECUR_HEAD][threadIdx.x % MAX_RECUR_HEAD] = channel.pass(raw);
  const float alpha = expf(decay * (time > 20 ? time : log1pf(expf(time)))), beta = sigmoid(beta_logit);
  __syncthreads();

  float4 query[LANE_QUADS], key[LANE_QUADS];
  UNROLL for (int i = 0; i < LANE_QUADS; i++) {
    query[i] = ((const float4*)vectors[0])[i * KEY_LANES + threadIdx.x % KEY_LANES];
    key[i] = ((const float4*)vectors[1])[i * KEY_LANES + threadIdx.x % KEY_LANES];
  }
  const float query_scale = rsqrtf((dot_quads(query, query) + 1e-6f) * a.key_size), key_scale = rsqrtf(dot_quads(key, key) + 1e-6f);
  float out[2];
  UNROLL for (int r = 0; r < 2; r++) {
    const float change = key_scale * beta * (vectors[2][first_row + r] - alpha * key_scale * dot_quads(rows[r], key));
    UNROLL for (int i = 0; i < LANE_QUADS; i++) {
      float4& s = rows[r][i];
      s = make_float4(alpha * s.x + change * key[i].x, alpha * s.y + change * key[i].y, alpha * s.z + change * key[i].z, alpha * s.w + change * key[i].w);
    }
    out[r] = query_scale * dot_quads(rows[r], query);
  }
  if (threadIdx.x % KEY_LANES == 0) vectors[3][first_row] = out[0], vectors[3][first_row + 1] = out[1];
  move_rows(true);
  channel.save(a.taps);
  __syncthreads();
  if (threadIdx.x >= MAX_RECUR_HEAD) return;

  const float4 four = ((const float4*)vectors[3])[threadIdx.x % WARP];
  const float squares = lane_sum(four.x * four.x + four.y * four.y + four.z * four.z + four.w * four.w, WARP);
  store_recurred(a, vectors[3][threadIdx.x] * rsqrtf(squares / a.value_size + a.eps) * gain * gate * sigmoid(gate));
}
