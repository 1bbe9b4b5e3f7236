// Attention for the tokens of a prompt: one kernel fills the cache, and the next attends to it on tensor cores.

struct PromptArgs {
  AttendArgs op;
  u16* queries;  // rotated, in half precision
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

// fill_cache gives each head of a token (blockIdx.x) a warp.
KERNEL(BLOCK, 1) fill_cache(PromptArgs prompt) {
  AttendArgs& a = prompt.op;
  release_next();
  await_previous();
  enter_slot(a, a.slots ? *a.slots : 0);
  const int head = blockIdx.y * (BLOCK / WARP) + threadIdx.x / WARP, position = *a.position + blockIdx.x;
  if (head >= a.heads + a.kv_heads) return;
  const float* x = a.qkv + ((u64)blockIdx.x * qkv_width(a) + vector_at(a, head));
  const bool is_query = head < a.heads;
  const u64 at = (is_query ? (u64)blockIdx.x * a.heads + head : (u64)(head - a.heads) * a.positions + position) * a.head_size;
  u16* to = (is_query ? prompt.queries : (u16*)a.keys) + at;
  rotate(a, x, is_query ? a.query_norm : a.key_norm, a.rotary + (u64)position * a.rotated, [&](int i, float value) { to[i] = to_half(value); });
  if (is_query) return;
  for (int i = threadIdx.x % WARP; i < a.head_size; i += WARP) ((u16*)a.values)[at + i] = to_half(x[a.kv_heads * a.head_size + i]);
}

#if TENSOR_CORES

#define VALUE_CHUNKS (TILE_VALUES / CHUNK)

// A tile of the cache is a panel of TILE_KEYS rows for each 64 dimensions.
DEVICE int tile_at(int key, int chunk) { return chunk / PANEL * TILE_KEYS * PANEL + panel_at(key, chunk % PANEL); }

// fetch_tile gives zeros past so many keys and chunks, where the cache may hold anything.
template <int Chunks>
DEVICE void fetch_tile(uint4* tile, const uint4* cache, int stride, int keys, int chunks) {
  const int chunk = threadIdx.x % Chunks, pass = TENSOR_BLOCK / Chunks;
  UNROLL for (int i = 0; i < TILE_KEYS / pass; i++) {
    const int key = i * pass + threadIdx.x / Chunks;
    const bool wanted = key < keys && chunk < chunks;
    start_copy(tile + tile_at(key, chunk), cache + (wanted ? key * stride + chunk : 0), wanted);
  }
}

typedef float Scores[TILE_KEYS / 8][4];
typedef unsigned Shares[TILE_KEYS / 16][4];
typedef float Weighed[VALUE_CHUNKS][4];

template <int Steps>
DEVICE void score_tile(Scores& scores, const unsigned (&query)[Steps][4], const uint4* keys) {
#if WARP_GROUPS
  hold(scores);
  begin_products();
  UNROLL for (int d = 0; d < Steps; d++) start_scoring(scores, query[d], describe(keys) + tile_at(0, 2 * d));
  group_products();
  finish_products<0>(scores);
#else
  const int lane = threadIdx.x % WARP;
  UNROLL for (int d = 0; d < Steps; d++) {
    UNROLL for (int k = 0; k < TILE_KEYS / 8; k += 2) {
      unsigned tiles[4];
      load_tiles<false>(tiles, keys + tile_at(8 * k + lane / 16 * 8 + lane % 8, 2 * d + lane / 8 % 2));
      multiply_add_half(scores[k], query[d], tiles[0], tiles[1]);
      multiply_add_half(scores[k + 1], query[d], tiles[2], tiles[3]);
    }
  }
#endif
}

DEVICE void weigh_tile(Weighed& sums, Shares& shares, const uint4* values) {
#if WARP_GROUPS
  hold(sums), hold(shares);
  begin_products();
  UNROLL for (int k = 0; k < TILE_KEYS / 16; k++) start_weighing(sums, shares[k], describe(values, TILE_KEYS) + tile_at(16 * k, 0));
  group_products();
  finish_products<0>(sums);
#else
  const int lane = threadIdx.x % WARP;
  UNROLL for (int chunk = 0; chunk < VALUE_CHUNKS; chunk += 2) {
    UNROLL for (int k = 0; k < TILE_KEYS / 16; k++) {
      unsigned tiles[4];
      load_tiles<true>(tiles, values + tile_at(16 * k + lane % 16, chunk + lane / 16));
      multiply_add_half(sums[chunk], shares[k], tiles[0], tiles[1]);
      multiply_add_half(sums[chunk + 1], shares[k], tiles[2], tiles[3]);
    }
  }
#endif
}

// A Running is the softmax of a thread's two queries over the tiles so far. Each lane of a quad has part of the weight.
struct Running {
  float highest[2], weight[2];
  Weighed sums;
};

// hide_after masks the keys of the tile that come after the given one, for query r of the two.
DEVICE void hide_after(Scores& scores, int r, int key) {
  UNROLL for (int k = 0; k < TILE_KEYS / 8; k++) {
    UNROLL for (int i = 0; i < 2; i++) scores[k][2 * r + i] = 8 * k + 2 * quad_lane() + i <= key ? scores[k][2 * r + i] : 2 * NO_SCORE;
  }
}

// absorb adds a tile to the softmax. `scale` turns a score into a power of two.
DEVICE void absorb(Running& running, const Scores& scores, float scale, const uint4* values) {
  Shares shares;
  UNROLL for (int r = 0; r < 2; r++) {
    float top = running.highest[r];
    UNROLL for (int k = 0; k < TILE_KEYS / 8; k++) top = fmaxf(top, fmaxf(scores[k][2 * r], scores[k][2 * r + 1]));
    UNROLL for (int mask = 1; mask < 4; mask *= 2) top = fmaxf(top, __uint_as_float(shuffle_xor(__float_as_uint(top), mask)));
    const float fade = power_of_two((running.highest[r] - top) * scale), offset = -top * scale;
    running.highest[r] = top, running.weight[r] *= fade;
    UNROLL for (int chunk = 0; chunk < VALUE_CHUNKS; chunk++) running.sums[chunk][2 * r] *= fade, running.sums[chunk][2 * r + 1] *= fade;
    UNROLL for (int k = 0; k < TILE_KEYS / 8; k++) {
      const float even = power_of_two(scores[k][2 * r] * scale + offset), odd = power_of_two(scores[k][2 * r + 1] * scale + offset);
      running.weight[r] += even + odd;
      shares[k / 2][k % 2 * 2 + r] = pack_half(even, odd);
    }
  }
  weigh_tile(running.sums, shares, values);
}

// attend_prompt gives a block one head (blockIdx.x) of TILE_TOKENS tokens, each warp 16 of them, and TILE_VALUES of the
// result's dimensions (blockIdx.z). It walks the cache in tiles, so no matrix of scores is ever stored.
template <int KeyChunks>
DEVICE void attend_prompt(PromptArgs& prompt) {
  static_assert(TILE_TOKENS == 16 * TENSOR_BLOCK / WARP, "each warp takes 16 tokens");
  AttendArgs& a = prompt.op;
  release_next();
  await_previous();
  enter_slot(a, a.slots ? *a.slots : 0);
  const int start = *a.position, chunks = a.head_size / CHUNK, first_chunk = blockIdx.z * VALUE_CHUNKS;
  const int first_token = (gridDim.y - 1 - blockIdx.y) * TILE_TOKENS;  // the longest rows start first
  const int end = start + lesser(first_token + TILE_TOKENS, a.rows);
  const u64 cache = (u64)(blockIdx.x / (a.heads / a.kv_heads)) * a.positions * chunks;
  auto stage_of = [](int first) { return panels + first / TILE_KEYS % 2 * TILE_KEYS * (KeyChunks + VALUE_CHUNKS); };
  auto fetch = [&](int first) {
    const u64 at = cache + (u64)first * chunks;
    fetch_tile<KeyChunks>(stage_of(first), a.keys + at, chunks, end - first, chunks);
    fetch_tile<VALUE_CHUNKS>(stage_of(first) + TILE_KEYS * KeyChunks, a.values + at + first_chunk, chunks, end - first, chunks - first_chunk);
    group_copies();
  };
  fetch(0);

  const int token = first_token + my_tile_row();
  auto pair_at = [&](int r, int chunk) { return (((u64)(token + 8 * r) * a.heads + blockIdx.x) * chunks + chunk) * 4 + quad_lane(); };
  unsigned query[KeyChunks / 2][4];
  UNROLL for (int chunk = 0; chunk < KeyChunks; chunk++) {
    UNROLL for (int r = 0; r < 2; r++) {
      query[chunk / 2][chunk % 2 * 2 + r] = token + 8 * r < a.rows && chunk < chunks ? ((const unsigned*)prompt.queries)[pair_at(r, chunk)] : 0;
    }
  }

  const float scale = rsqrtf((float)a.head_size) * LOG2_E;
  Running running = {{NO_SCORE, NO_SCORE}};
  _Pragma("unroll 1") for (int first = 0; first < end; first += TILE_KEYS) {
    finish_copies<0>();
    if (first + TILE_KEYS < end) fetch(first + TILE_KEYS);
    Scores scores = {};
    score_tile(scores, query, stage_of(first));
    if (first + TILE_KEYS - 1 > start + first_token) {
      UNROLL for (int r = 0; r < 2; r++) hide_after(scores, r, start + token + 8 * r - first);
    }
    absorb(running, scores, scale, stage_of(first) + TILE_KEYS * KeyChunks);
  }

  UNROLL for (int r = 0; r < 2; r++) {
    const float share = 1 / lane_sum(running.weight[r], 4);
    UNROLL for (int chunk = 0; chunk < VALUE_CHUNKS; chunk++) {
      if (token + 8 * r >= a.rows || first_chunk + chunk >= chunks) continue;
      const float2 pair = make_float2(running.sums[chunk][2 * r] * share, running.sums[chunk][2 * r + 1] * share);
      ((float2*)a.out)[pair_at(r, first_chunk + chunk)] = pair;
      if (a.rounded) ((unsigned*)a.rounded)[pair_at(r, first_chunk + chunk)] = pack_bf16(pair.x, pair.y);
    }
  }
}

KERNEL(TENSOR_BLOCK, 2 + WARP_GROUPS) attend_prompt_128(PromptArgs a) { attend_prompt<128 / CHUNK>(a); }
KERNEL(TENSOR_BLOCK, 2) attend_prompt_256(PromptArgs a) { attend_prompt<256 / CHUNK>(a); }

#endif
