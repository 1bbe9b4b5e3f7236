// Attention for one token of each request, with the Q/K norm, the rotation and the cache update fused in.
//
// A block takes one query head (blockIdx.x) and one span of the context (blockIdx.y). The grid is the same at every
// position, so one graph serves them all: blocks past the context leave at once. The last block of a head to
// finish merges the spans, always in the same order.

#define IN_FLIGHT 4  // positions that each group of lanes is loading at a time
#define NO_SCORE -1e30f
#define SPAN_WORDS(head_size) (1 + MAX_SPANS * (head_size + 2))  // of scratch, for each head of each request

struct AttendArgs {
  const float* qkv;
  const void *query_norm, *key_norm;
  const float* rotary;
  uint4 *keys, *values;  // half precision
  const int *position, *slots;  // see op.Rows
  float* spans;       // [heads][gridDim.y][head_size + 2]: a Softmax for each dimension, sharing its last two
  unsigned* arrived;  // for each head, zero between launches
  float* out;
  u16* rounded;  // if set, it gets out as BF16 too
  float eps;
  int heads, kv_heads, head_size, positions;
  int lane_shift;  // a group of 1 << lane_shift lanes takes one position, a chunk each
  int rows, apart;
  int rotated, pairs, query_stride, float_norms;  // see op.Attend
};

// vector_at returns where a token's row of qkv has one of its query, key and value heads, which are numbered in that order.
DEVICE int vector_at(const AttendArgs& a, int head) { return head * a.head_size + lesser(head, a.heads) * (a.query_stride - a.head_size); }
DEVICE int qkv_width(const AttendArgs& a) { return vector_at(a, a.heads + 2 * a.kv_heads); }

// Softmax is a weighted mean in progress. `sum` and `weight` are relative to e^highest.
struct Softmax {
  float highest, weight, sum;

  __device__ void merge(const Softmax& other) {
    const float top = fmaxf(highest, other.highest), mine = __expf(highest - top), theirs = __expf(other.highest - top);
    highest = top, weight = weight * mine + other.weight * theirs, sum = sum * mine + other.sum * theirs;
  }
};

// rotate normalises and rotates one head with one warp, and calls store(dimension, value).
template <class Store>
DEVICE void rotate(const AttendArgs& a, const float* x, const void* norm, const float* angles, Store store) {
  const int turns = MAX_HEAD / 2 / WARP, half = a.rotated / 2;
  // A lane takes two values at a time: those that rotate together, and after all of those, two that stay as they are.
  auto place = [&](int pair, int second) { return pair < half ? pair + second * half : 2 * pair + second; };
  auto gain = [&](int i) { return !norm ? 1 : a.float_norms ? ((const float*)norm)[i] : from_bf16(((const u16*)norm)[i]); };
  float first[turns] = {}, second[turns] = {}, squares = 0;
  UNROLL for (int t = 0; t < turns; t++) {
    const int i = t * WARP + threadIdx.x % WARP;
    if (i >= a.head_size / 2) continue;
    float p = x[a.pairs ? 2 * i : place(i, 0)], q = x[a.pairs ? 2 * i + 1 : place(i, 1)];
    squares += p * p + q * q;
    p *= gain(place(i, 0)), q *= gain(place(i, 1));
    const float cos = i < half ? angles[i] : 1, sin = i < half ? angles[half + i] : 0;
    first[t] = p * cos - q * sin;
    second[t] = q * cos + p * sin;
  }
  const float scale = norm ? rsqrtf(lane_sum(squares, WARP) / a.head_size + a.eps) : 1;
  UNROLL for (int t = 0; t < turns; t++) {
    const int i = t * WARP + threadIdx.x % WARP;
    if (i < a.head_size / 2) store(place(i, 0), first[t] * scale), store(place(i, 1), second[t] * scale);
  }
}

// NewToken is this step's query, key and value. Every block makes its own, so that none waits for another.
struct __attribute__((aligned(16))) NewToken {
  float query[MAX_HEAD];
  u16 key[MAX_HEAD], value[MAX_HEAD];
};

DEVICE void prepare(const AttendArgs& a, int kv_head, const float* angles, NewToken& token) {
  const int warp = threadIdx.x / WARP;
  if (warp < 2) {
    const float* x = a.qkv + vector_at(a, warp ? a.heads + kv_head : blockIdx.x);
    const float scale = rsqrtf((float)a.head_size);
    rotate(a, x, warp ? a.key_norm : a.query_norm, angles, [&](int i, float value) {
      if (warp) token.key[i] = to_half(value);
      else token.query[i] = value * scale;
    });
  } else {
    for (int i = threadIdx.x - 2 * WARP; i < a.head_size; i += ATTEND_BLOCK - 2 * WARP) {
      token.value[i] = to_half(a.qkv[vector_at(a, a.heads + a.kv_heads + kv_head) + i]);
    }
  }
  __syncthreads();
}

DEVICE void prefetch_bytes(const void* start, int count) {
  for (int at = threadIdx.x * 128; at < count; at += ATTEND_BLOCK * 128) prefetch((const char*)start + at);
}

// merge_spans publishes this block's result. It returns true in the last block to do so, with the merged one.
DEVICE bool merge_spans(const AttendArgs& a, int spans, Softmax& result) {
  __shared__ bool is_last;
  const int stride = a.head_size + 2, i = threadIdx.x;
  volatile float* all = a.spans + blockIdx.x * gridDim.y * stride;
  volatile float* mine = all + blockIdx.y * stride;
  if (i < a.head_size) mine[i] = result.sum;
  if (i == 0) mine[a.head_size] = result.highest, mine[a.head_size + 1] = result.weight;
  __threadfence();
  __syncthreads();
  if (i == 0) {
    is_last = atomicAdd(&a.arrived[blockIdx.x], 1) == spans - 1;
    if (is_last) a.arrived[blockIdx.x] = 0;
    __threadfence();
  }
  __syncthreads();
  if (!is_last || i >= a.head_size) return false;
  result = {NO_SCORE, 0, 0};
  _Pragma("unroll 4") for (int s = 0; s < spans; s++) {
    volatile float* span = all + s * stride;
    result.merge({span[a.head_size], span[a.head_size + 1], span[i]});
  }
  return true;
}

DEVICE void enter_slot(AttendArgs& a, int slot) {
  const u64 size = (u64)a.kv_heads * a.positions * (a.head_size / CHUNK);
  a.keys += slot * size, a.values += slot * size;
}

DEVICE void store_attended(const AttendArgs& a, float value) {
  if (threadIdx.x >= a.head_size) return;
  a.out[blockIdx.x * a.head_size + threadIdx.x] = value;
  if (a.rounded) a.rounded[blockIdx.x * a.head_size + threadIdx.x] = (u16)to_bf16(value);
}

// attend_at reads the cache before it waits, so earlier steps must have filled it up to the position.
DEVICE void attend_at(const AttendArgs& a, int position, bool stores) {
  static_assert(MAX_HEAD <= ATTEND_BLOCK, "each dimension needs a thread");
  __shared__ NewToken token;
  __shared__ __attribute__((aligned(16))) float group_sums[ATTEND_BLOCK * CHUNK];
  __shared__ float group_highest[ATTEND_BLOCK], group_weight[ATTEND_BLOCK];

  position = lesser(position, a.positions - 1);
  const int even_span = position / gridDim.y + 1, span = even_span > MIN_SPAN ? even_span : MIN_SPAN;
  const int first = blockIdx.y * span, end = lesser(first + span, position + 1);
  if (first >= end) return;

  const int lanes = 1 << a.lane_shift, lane = threadIdx.x & (lanes - 1), chunks = a.head_size / CHUNK;
  const int groups = ATTEND_BLOCK >> a.lane_shift, group = threadIdx.x >> a.lane_shift;
  const int heads_sharing = a.heads / a.kv_heads, kv_head = blockIdx.x / heads_sharing;
  uint4* keys = a.keys + (u64)kv_head * a.positions * chunks;
  uint4* values = a.values + (u64)kv_head * a.positions * chunks;
  const float* angles = a.rotary + (u64)position * a.rotated;

  uint4 key[IN_FLIGHT], value[IN_FLIGHT];
  auto fetch = [&](uint4 (&to)[IN_FLIGHT], const uint4* cache, int base) {
    UNROLL for (int u = 0; u < IN_FLIGHT; u++) {
      const int p = base + u * groups + group;
      to[u] = p < end && p != position && lane < chunks ? load_fresh(cache + p * chunks + lane) : zero_chunk();
    }
  };
  fetch(key, keys, first);
  fetch(value, values, first);
  const int later = first + IN_FLIGHT * groups, later_bytes = (lesser(end, first + MIN_SPAN) - later) * a.head_size * 2;
  prefetch_bytes(keys + later * chunks, later_bytes);
  prefetch_bytes(values + later * chunks, later_bytes);
  prefetch_bytes(angles, a.rotated * 4);
  if (a.query_norm) prefetch_bytes(a.query_norm, a.head_size * 2 << a.float_norms), prefetch_bytes(a.key_norm, a.head_size * 2 << a.float_norms);

  await_previous();
  prepare(a, kv_head, angles, token);
  if (stores && end > position && blockIdx.x % heads_sharing == 0 && threadIdx.x < chunks) {
    keys[position * chunks + threadIdx.x] = ((uint4*)token.key)[threadIdx.x];
    values[position * chunks + threadIdx.x] = ((uint4*)token.value)[threadIdx.x];
  }

  float query[CHUNK], sum[CHUNK] = {}, highest = NO_SCORE, weight = 0;
  load_floats(token.query + lane * CHUNK, lane < chunks, query);
  for (int base = first; base < end; base += IN_FLIGHT * groups) {
    float score[IN_FLIGHT], wide[CHUNK], top = highest;
    UNROLL for (int u = 0; u < IN_FLIGHT; u++) {
      const int p = base + u * groups + group;
      if (p == position && lane < chunks) key[u] = ((uint4*)token.key)[lane], value[u] = ((uint4*)token.value)[lane];
      widen_half(key[u], wide);
      float dot = 0;
      UNROLL for (int i = 0; i < CHUNK; i++) dot += query[i] * wide[i];
      dot = lane_sum(dot, lanes);
      score[u] = p < end ? dot : 2 * NO_SCORE;
      top = fmaxf(top, score[u]);
    }
    fetch(key, keys, base + IN_FLIGHT * groups);

    const float fade = __expf(highest - top);
    highest = top, weight *= fade;
    UNROLL for (int i = 0; i < CHUNK; i++) sum[i] *= fade;
    UNROLL for (int u = 0; u < IN_FLIGHT; u++) {
      const float share = __expf(score[u] - top);
      weight += share;
      widen_half(value[u], wide);
      UNROLL for (int i = 0; i < CHUNK; i++) sum[i] += share * wide[i];
    }
    fetch(value, values, base + IN_FLIGHT * groups);
  }

  store_floats(group_sums + threadIdx.x * CHUNK, sum);
  if (lane == 0) group_highest[group] = highest, group_weight[group] = weight;
  __syncthreads();
  Softmax result = {NO_SCORE, 0, 0};
  if (threadIdx.x < a.head_size) {
    _Pragma("unroll 8") for (int g = 0; g < groups; g++) result.highest = fmaxf(result.highest, group_highest[g]);
    _Pragma("unroll 8") for (int g = 0; g < groups; g++) {
      const float share = __expf(group_highest[g] - result.highest);
      result.weight += share * group_weight[g], result.sum += share * group_sums[g * lanes * CHUNK + threadIdx.x];
    }
  }
  const int spans = position / span + 1;
  if (spans > 1 && !merge_spans(a, spans, result)) return;
  store_attended(a, result.sum / result.weight);
}

KERNEL(ATTEND_BLOCK, 3) attend(AttendArgs a) {
  release_next();
  a.rounded = nullptr;
  attend_at(a, *(const volatile int*)a.position, true);
}

// attend_rows takes a row of a batch (blockIdx.z). If the rows are a prompt, `fill_cache` has stored them all.
KERNEL(ATTEND_BLOCK, 3) attend_rows(AttendArgs a) {
  release_next();
  if (!a.apart) await_previous();
  const int row = blockIdx.z, at = a.apart ? row : 0, slot = a.slots ? ((const volatile int*)a.slots)[at] : 0;
  const int position = ((const volatile int*)a.position)[at] + row - at;
  const u64 queries = (u64)row * a.heads;
  a.qkv += (u64)row * qkv_width(a), a.out += queries * a.head_size;
  if (a.rounded) a.rounded += queries * a.head_size;
  a.arrived += at * a.heads * SPAN_WORDS(a.head_size), a.spans += at * a.heads * SPAN_WORDS(a.head_size);
  if (slot < 0) {
    await_previous();
    if (blockIdx.y == 0) store_attended(a, 0);
    return;
  }
  enter_slot(a, slot);
  attend_at(a, position, a.apart || a.rows == 1);
}
