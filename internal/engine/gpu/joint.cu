// The operations of Clef's joint schema head, which op/joint.go defines. They are a few percent of a request's work, so
// they keep to float32 and take any size. In each, blockIdx.x is a row of the output.

struct Range {
  int start, end;
};

// block_sum gives every thread the sum of all their values.
DEVICE float block_sum(float value) {
  __shared__ float warp_sums[BLOCK / WARP];
  value = lane_sum(value, WARP);
  __syncthreads();  // until the last call's sums have been read
  if (threadIdx.x % WARP == 0) warp_sums[threadIdx.x / WARP] = value;
  __syncthreads();
  return lane_sum(warp_sums[threadIdx.x % (BLOCK / WARP)], BLOCK / WARP);
}

// sum_of adds up term(i) for each i below count.
template <class Term>
DEVICE float sum_of(int count, Term term) {
  float sum = 0;
  for (int i = threadIdx.x; i < count; i += BLOCK) sum += term(i);
  return block_sum(sum);
}

DEVICE int my_column() { return blockIdx.y * BLOCK + threadIdx.x; }

struct PlaceArgs {
  const float *x, *bias;  // may be null
  const int* position;    // may be null
  float* out;
  int width, gelu;
};

KERNEL(BLOCK, 1) place(PlaceArgs a) {
  release_next();
  await_previous();
  const int column = my_column();
  if (column >= a.width) return;
  const float sum = (a.x ? a.x[(u64)blockIdx.x * a.width + column] : 0) + (a.bias ? a.bias[column] : 0);
  const u64 row = (a.position ? *a.position : 0) + blockIdx.x;
  a.out[row * a.width + column] = a.gelu ? sum * (1 + erff(sum * 0.70710678f)) / 2 : sum;
}

struct NormalizeArgs {
  const float* x;
  const void* norm;  // the gains of an RMS norm that comes first; may be null
  const float *gain, *bias;
  float* out;
  float norm_eps, eps;
  int width, float_norm, adds;
};

KERNEL(BLOCK, 1) layer_norm(NormalizeArgs a) {
  release_next();
  await_previous();
  const float* x = a.x + (u64)blockIdx.x * a.width;
  const float rms_scale = a.norm ? rsqrtf(sum_of(a.width, [&](int i) { return x[i] * x[i]; }) / a.width + a.norm_eps) : 1;
  auto input = [&](int i) {
    if (!a.norm) return x[i];
    return x[i] * rms_scale * (a.float_norm ? ((const float*)a.norm)[i] : from_bf16(((const u16*)a.norm)[i]));
  };
  const float mean = sum_of(a.width, input) / a.width;
  const float scale = rsqrtf(sum_of(a.width, [&](int i) { return (input(i) - mean) * (input(i) - mean); }) / a.width + a.eps);
  float* out = a.out + (u64)blockIdx.x * a.width;
  for (int i = threadIdx.x; i < a.width; i += BLOCK) out[i] = (a.adds ? out[i] : 0) + (input(i) - mean) * scale * a.gain[i] + a.bias[i];
}

struct PoolArgs {
  const float* x;
  const int* position;
  const Range* ranges;
  float* out;
  int width, rows;
};

KERNEL(BLOCK, 1) pool(PoolArgs a) {
  release_next();
  await_previous();
  const Range range = a.ranges[blockIdx.x];
  const int column = my_column(), position = *a.position;
  const int first = max(range.start - position, 0), end = lesser(range.end - position, a.rows);
  if (column >= a.width || first >= end) return;
  float sum = 0;
  for (int row = first; row < end; row++) sum += a.x[(u64)row * a.width + column];
  float& mean = a.out[(u64)blockIdx.x * a.width + column];
  mean = (range.start < position ? mean : 0) + sum / (range.end - range.start);
}

struct ConsultArgs {
  const float *queries, *keys, *values;
  const Range* ranges;
  float* out;
  int head_size, stride;
};

#define SCORE_LANES 8
#define CONSULT_TEAMS (BLOCK / CONSULT_VALUES)
#define NO_SCORE (-1e30f)

// score_keys leaves a query's scores for up to BLOCK keys. Eight neighbouring lanes share a key.
DEVICE void score_keys(const ConsultArgs& a, float* scores, const float* query, const float* keys, int count) {
  const int pass = BLOCK / SCORE_LANES, lane = threadIdx.x % SCORE_LANES;
  for (int first = 0; first < count; first += pass) {
    const int key = first + threadIdx.x / SCORE_LANES;
    const float* row = keys + (u64)lesser(key, count - 1) * a.stride;
    float sum = 0;
    _Pragma("unroll 8") for (int i = lane; i < a.head_size; i += SCORE_LANES) sum += query[i] * row[i];
    sum = lane_sum(sum, SCORE_LANES);
    if (lane == 0) scores[key] = sum * rsqrtf((float)a.head_size);
  }
}

// consult gives a block CONSULT_VALUES of the result (blockIdx.z) of one head (blockIdx.y). It takes the keys a tile at a
// time. A team has a thread for each value and keeps a running softmax of its share of the keys, and the teams merge last.
KERNEL(BLOCK, 1) consult(ConsultArgs a) {
  __shared__ float scores[BLOCK], sums[BLOCK], highests[CONSULT_TEAMS], weights[CONSULT_TEAMS];
  release_next();
  await_previous();
  const Range range = a.ranges[blockIdx.x];
  const int team = threadIdx.x / CONSULT_VALUES, value = blockIdx.z * CONSULT_VALUES + threadIdx.x % CONSULT_VALUES;
  const u64 head = ((u64)blockIdx.x * gridDim.y + blockIdx.y) * a.head_size;
  float highest = NO_SCORE, weight = 0, sum = 0;
  for (int first = range.start; first < range.end; first += BLOCK) {
    const int count = lesser(range.end - first, BLOCK);
    const u64 tile = (u64)first * a.stride + blockIdx.y * a.head_size;
    score_keys(a, scores, a.queries + head, a.keys + tile, count);
    __syncthreads();
    float top = highest;
    for (int key = team; key < count; key += CONSULT_TEAMS) top = fmaxf(top, scores[key]);
    const float fade = __expf(highest - top);
    highest = top, weight *= fade, sum *= fade;
    const float* values = a.values + tile + lesser(value, a.head_size - 1);
    _Pragma("unroll 8") for (int key = team; key < count; key += CONSULT_TEAMS) {
      const float share = __expf(scores[key] - top);
      weight += share, sum += share * values[(u64)key * a.stride];
    }
    __syncthreads();
  }

  sums[threadIdx.x] = sum;
  if (threadIdx.x % CONSULT_VALUES == 0) highests[team] = highest, weights[team] = weight;
  __syncthreads();
  if (team > 0 || value >= a.head_size) return;
  UNROLL for (int i = 0; i < CONSULT_TEAMS; i++) highest = fmaxf(highest, highests[i]);
  weight = sum = 0;
  UNROLL for (int i = 0; i < CONSULT_TEAMS; i++) {
    const float fade = __expf(highests[i] - highest);
    weight += fade * weights[i], sum += fade * sums[i * CONSULT_VALUES + threadIdx.x];
  }
  a.out[head + value] = range.start < range.end ? sum / weight : 0;
}

struct PairArgs {
  const float *fields, *options;
  const int* owners;
  float* out;
  int width;
};

KERNEL(BLOCK, 1) pair_up(PairArgs a) {
  release_next();
  await_previous();
  const int column = my_column();
  if (column >= a.width) return;
  const float field = a.fields[a.owners[blockIdx.x] * a.width + column], option = a.options[blockIdx.x * a.width + column];
  float* out = a.out + (u64)blockIdx.x * 4 * a.width + column;
  out[0] = field, out[a.width] = option, out[2 * a.width] = field * option, out[3 * a.width] = fabsf(field - option);
}

struct ScoreArgs {
  const float *lexical, *question, *global, *pairs, *activations, *weight, *bias, *prior_scale, *joint_scale, *gate;
  float* logits;
  int hidden, width;
};

// scaled_cosine is that of a vector in memory and one whose values `other` gives.
template <class Other>
DEVICE float scaled_cosine(float log_scale, const float* one, Other other, int size) {
  const float one_length = sqrtf(sum_of(size, [&](int i) { return one[i] * one[i]; }));
  const float other_length = sqrtf(sum_of(size, [&](int i) { return other(i) * other(i); }));
  const float product = sum_of(size, [&](int i) { return one[i] * other(i); });
  return fminf(expf(log_scale), MAX_SCALE) * product / (fmaxf(one_length, LEAST_LENGTH) * fmaxf(other_length, LEAST_LENGTH));
}

KERNEL(BLOCK, 1) score(ScoreArgs a) {
  release_next();
  await_previous();
  const u64 option = blockIdx.x;
  const float *question = a.question + option * a.hidden, *pair = a.pairs + option * 4 * a.width, *activations = a.activations + option * a.width;
  const float prior = scaled_cosine(*a.prior_scale, a.lexical + option * a.hidden, [&](int i) { return question[i] + a.global[i]; }, a.hidden);
  const float likeness = scaled_cosine(*a.joint_scale, pair, [&](int i) { return pair[a.width + i]; }, a.width);
  const float learnt = sum_of(a.width, [&](int i) { return activations[i] * a.weight[i]; }) + *a.bias;
  if (threadIdx.x == 0) a.logits[option] = prior + sigmoid(*a.gate) * (likeness + learnt);
}
