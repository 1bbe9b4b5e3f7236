// Attention for one token of each request, with the Q/K norm, the rotation and the cache update fused in.
//
// A block takes one or more query heads that share their keys (blockIdx.x), and one span of the context (blockIdx.y).
// The grid is the same at every position, so one graph serves them all: blocks past the context leave at once. The
// last block of a head to finish merges the spans, always in the same order.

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
  Preparer next;  // of one token's out, for a later product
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

// A Turn is how one dimension of a query or a key comes from two of the values in qkv: its own, and the one that it
// rotates with. It needs nothing of this step, so it can be worked out while the kernel before still runs.
struct Turn {
  int own, other;
  float own_factor, other_factor;

  __device__ Turn(const AttendArgs& a, const void* norm, const float* angles, int i) {
    auto gain = [&](int i) { return !norm ? 1 : a.float_norms ? ((const float*)norm)[i] : from_bf16(((const u16*)norm)[i]); };
    const int half = a.rotated / 2, second = i >= half, pair = i - second * half;
    const bool rotates = i < a.rotated;
    const int partner = rotates ? pair + !second * half : i;
    own = rotates && a.pairs ? 2 * pair + second : i;
    other = rotates && a.pairs ? own ^ 1 : partner;
    own_factor = gain(i) * (rotates ? angles[pair] : 1);
    other_factor = gain(partner) * (rotates ? angles[half + pair] : 0) * (second ? 1 : -1);
  }

  __device__ float of(const float* x) const { return x[own] * own_factor + x[other] * other_factor; }
};

// my_squares returns a lane's share of the sum of a head's squares. Every warp loads them all, and so waits for no other.
DEVICE float my_squares(const AttendArgs& a, const float* x) {
  static_assert(MAX_HEAD <= WARP * CHUNK, "a lane takes one chunk");
  const int first = threadIdx.x % WARP * CHUNK;
  float chunk[CHUNK], squares = 0;
  load_floats(x + first, first < a.head_size, chunk);
  UNROLL for (int i = 0; i < CHUNK; i++) squares += chunk[i] * chunk[i];
  return squares;
}

// NewToken is this step's queries, key and value. Every block makes its own, so that none waits for another.
template <int Heads>
struct __attribute__((aligned(16))) NewToken {
  float queries[Heads][MAX_HEAD];
  u16 key[MAX_HEAD], value[MAX_HEAD];
};

// prepare gives each dimension a thread, which starts all its loads before it uses any.
template <int Heads>
DEVICE void prepare(const AttendArgs& a, int kv_head, const float* angles, NewToken<Heads>& token) {
  const int i = lesser(threadIdx.x, a.head_size - 1);
  const Turn of_query(a, a.query_norm, angles, i), of_key(a, a.key_norm, angles, i);
  const float inverse_size = 1.0f / a.head_size;
  await_previous();
  if (threadIdx.x / WARP * WARP < a.head_size) {
    const float value = a.qkv[vector_at(a, a.heads + a.kv_heads + kv_head) + i];
    float turned[Heads + 1], squares[Heads + 1];  // the key's are last
    UNROLL for (int h = 0; h <= Heads; h++) {
      const float* x = a.qkv + vector_at(a, h < Heads ? blockIdx.x * Heads + h : a.heads + kv_head);
      turned[h] = (h < Heads ? of_query : of_key).of(x), squares[h] = my_squares(a, x);
    }
    UNROLL for (int h = 0; h <= Heads; h++) {
      const float scale = rsqrtf(lane_sum(squares[h], WARP) * inverse_size + a.eps);
      if (h < Heads ? a.query_norm : a.key_norm) turned[h] *= scale;
    }
    UNROLL for (int h = 0; h < Heads; h++) token.queries[h][threadIdx.x] = turned[h] * rsqrtf((float)a.head_size);
    token.key[threadIdx.x] = to_half(turned[Heads]), token.value[threadIdx.x] = to_half(value);
  }
  __syncthreads();
}

DEVICE void prefetch_bytes(const void* start, int count) {
  for (int at = threadIdx.x * 128; at < count; at += ATTEND_BLOCK * 128) prefetch((const char*)start + at);
}

// merge_spans publishes this block's result. It returns true in the last block to do so, with the merged one.
DEVICE bool merge_spans(const AttendArgs& a, int head, int spans, Softmax& result) {
  __shared__ bool is_last;
  const int stride = a.head_size + 2, i = threadIdx.x;
  volatile float* all = a.spans + head * gridDim.y * stride;
  volatile float* mine = all + blockIdx.y * stride;
  if (i < a.head_size) mine[i] = result.sum;
  if (i == 0) mine[a.head_size] = result.highest, mine[a.head_size + 1] = result.weight;
  __threadfence();
  __syncthreads();
  if (i == 0) {
    is_last = atomicAdd(&a.arrived[head], 1) == spans - 1;
    if (is_last) a.arrived[head] = 0;
    __threadfence();
  }
  __syncthreads();
  if (!is_last || i >= a.head_size) return is_last;
  result = {NO_SCORE, 0, 0};
  _Pragma("unroll 4") for (int s = 0; s < spans; s++) {
    volatile float* span = all + s * stride;
    result.merge({span[a.head_size], span[a.head_size + 1], span[i]});
  }
  return true;
}

// lane_sums is lane_sum for many values, whose shuffles can then overlap.
template <int Rows, int Columns>
DEVICE void lane_sums(float (&values)[Rows][Columns], int lanes) {
  _Pragma("unroll 1") for (int mask = lanes / 2; mask > 0; mask /= 2) {
    UNROLL for (int i = 0; i < Rows * Columns; i++) {
      float& value = values[i / Columns][i % Columns];
      value += __uint_as_float(shuffle_xor(__float_as_uint(value), mask));
    }
  }
}

DEVICE void enter_slot(AttendArgs& a, int slot) {
  const u64 size = (u64)a.kv_heads * a.positions * (a.head_size / CHUNK);
  a.keys += slot * size, a.values += slot * size;
}

DEVICE void store_attended(const AttendArgs& a, int head, float value) {
  const int i = head * a.head_size + threadIdx.x;
  const bool wanted = threadIdx.x < a.head_size;
  if (wanted) a.out[i] = value;
  if (wanted && a.rounded) a.rounded[i] = (u16)to_bf16(value);
  if (a.next.to.floats) store_prepared(a.next, 0, i, wanted, value, load_factors(a.next, 0, i, wanted));
}

// attend_at reads the cache before it waits, so earlier steps must have filled it up to the position.
template <int Heads>
DEVICE void attend_at(const AttendArgs& a, int position, bool stores) {
  static_assert(MAX_HEAD <= ATTEND_BLOCK, "each dimension needs a thread");
  constexpr int in_flight = Heads > 2 ? 2 : 4;  // positions that each group of lanes is loading at a time
  __shared__ NewToken<Heads> token;
  __shared__ __attribute__((aligned(16))) float group_sums[Heads][ATTEND_BLOCK * CHUNK];
  __shared__ float group_highest[Heads][ATTEND_BLOCK], group_weight[Heads][ATTEND_BLOCK];

  position = lesser(position, a.positions - 1);
  const int even_span = position / gridDim.y + 1, span = even_span > MIN_SPAN ? even_span : MIN_SPAN;
  const int first = blockIdx.y * span, end = lesser(first + span, position + 1), spans = position / span + 1;
  if (first >= end) return;

  const int lanes = 1 << a.lane_shift, lane = threadIdx.x & (lanes - 1), chunks = a.head_size / CHUNK;
  const int groups = ATTEND_BLOCK >> a.lane_shift, group = threadIdx.x >> a.lane_shift;
  const int first_head = blockIdx.x * Heads, heads_sharing = a.heads / a.kv_heads, kv_head = first_head / heads_sharing;
  uint4* keys = a.keys + (u64)kv_head * a.positions * chunks;
  uint4* values = a.values + (u64)kv_head * a.positions * chunks;

  uint4 key[in_flight], value[in_flight];
  auto fetch = [&](uint4 (&to)[in_flight], const uint4* cache, int base) {
    UNROLL for (int u = 0; u < in_flight; u++) {
      const int p = base + u * groups + group;
      to[u] = p < end && p != position && lane < chunks ? load_fresh(cache + p * chunks + lane) : zero_chunk();
    }
  };
  fetch(key, keys, first);
  fetch(value, values, first);
  const int later = first + in_flight * groups, later_bytes = (lesser(end, first + MIN_SPAN) - later) * a.head_size * 2;
  prefetch_bytes(keys + later * chunks, later_bytes);
  prefetch_bytes(values + later * chunks, later_bytes);

  prepare(a, kv_head, a.rotary + (u64)position * a.rotated, token);
  if (stores && end > position && first_head == kv_head * heads_sharing && threadIdx.x < chunks) {
    keys[position * chunks + threadIdx.x] = ((uint4*)token.key)[threadIdx.x];
    values[position * chunks + threadIdx.x] = ((uint4*)token.value)[threadIdx.x];
  }

  float query[Heads][CHUNK], sum[Heads][CHUNK] = {}, highest[Heads], weight[Heads] = {};
  UNROLL for (int h = 0; h < Heads; h++) load_floats(token.queries[h] + lane * CHUNK, lane < chunks, query[h]), highest[h] = NO_SCORE;
  for (int base = first; base < end; base += in_flight * groups) {
    float score[Heads][in_flight] = {}, wide[CHUNK];
    UNROLL for (int u = 0; u < in_flight; u++) {
      if (base + u * groups + group == position && lane < chunks) key[u] = ((uint4*)token.key)[lane], value[u] = ((uint4*)token.value)[lane];
      widen_half(key[u], wide);
      UNROLL for (int h = 0; h < Heads; h++) {
        UNROLL for (int i = 0; i < CHUNK; i++) score[h][u] += query[h][i] * wide[i];
      }
    }
    fetch(key, keys, base + in_flight * groups);
    lane_sums(score, lanes);

    UNROLL for (int h = 0; h < Heads; h++) {
      float top = highest[h];
      UNROLL for (int u = 0; u < in_flight; u++) {
        if (base + u * groups + group >= end) score[h][u] = 2 * NO_SCORE;
        top = fmaxf(top, score[h][u]);
      }
      const float fade = __expf(highest[h] - top);
      highest[h] = top, weight[h] *= fade;
      UNROLL for (int i = 0; i < CHUNK; i++) sum[h][i] *= fade;
    }
    UNROLL for (int u = 0; u < in_flight; u++) {
      widen_half(value[u], wide);
      UNROLL for (int h = 0; h < Heads; h++) {
        const float share = __expf(score[h][u] - highest[h]);
        weight[h] += share;
        UNROLL for (int i = 0; i < CHUNK; i++) sum[h][i] += share * wide[i];
      }
    }
    fetch(value, values, base + in_flight * groups);
  }

  UNROLL for (int h = 0; h < Heads; h++) {
    store_floats(group_sums[h] + threadIdx.x * CHUNK, sum[h]);
    if (lane == 0) group_highest[h][group] = highest[h], group_weight[h][group] = weight[h];
  }
  __syncthreads();
  _Pragma("unroll 1") for (int h = 0; h < Heads; h++) {
    Softmax result = {NO_SCORE, 0, 0};
    if (threadIdx.x < a.head_size) {
      _Pragma("unroll 8") for (int g = 0; g < groups; g++) result.highest = fmaxf(result.highest, group_highest[h][g]);
      _Pragma("unroll 8") for (int g = 0; g < groups; g++) {
        const float share = __expf(group_highest[h][g] - result.highest);
        result.weight += share * group_weight[h][g], result.sum += share * group_sums[h][g * lanes * CHUNK + threadIdx.x];
      }
    }
    if (spans == 1 || merge_spans(a, first_head + h, spans, result)) store_attended(a, first_head + h, __fdividef(result.sum, result.weight));
  }
}

KERNEL(ATTEND_BLOCK, 3) attend(AttendArgs a) {
  release_next();
  a.rounded = nullptr;
  attend_at<1>(a, *(const volatile int*)a.position, true);
}

// attend_row takes a row of a batch (blockIdx.z). If the rows are a prompt, `fill_cache` has stored them all.
template <int Heads>
DEVICE void attend_row(AttendArgs& a) {
  release_next();
  if (Heads > 1) a.next = {};
  if (!a.apart) await_previous();
  const int row = blockIdx.z, at = a.apart ? row : 0, slot = a.slots ? ((const volatile int*)a.slots)[at] : 0;
  const int position = ((const volatile int*)a.position)[at] + row - at;
  const u64 queries = (u64)row * a.heads;
  a.qkv += (u64)row * qkv_width(a), a.out += queries * a.head_size;
  if (a.rounded) a.rounded += queries * a.head_size;
  a.arrived += at * a.heads * SPAN_WORDS(a.head_size), a.spans += at * a.heads * SPAN_WORDS(a.head_size);
  if (slot < 0) {
    await_previous();
    _Pragma("unroll 1") for (int h = 0; h < Heads && blockIdx.y == 0; h++) store_attended(a, blockIdx.x * Heads + h, 0);
    return;
  }
  enter_slot(a, slot);
  attend_at<Heads>(a, position, a.apart || a.rows == 1);
}

KERNEL(ATTEND_BLOCK, 3) attend_rows(AttendArgs a) { attend_row<1>(a); }
KERNEL(ATTEND_BLOCK, 2) attend_rows_2(AttendArgs a) { attend_row<2>(a); }
KERNEL(ATTEND_BLOCK, 2) attend_rows_4(AttendArgs a) { attend_row<4>(a); }
