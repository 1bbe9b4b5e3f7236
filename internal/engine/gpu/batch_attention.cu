// Attention for a batch of tokens, on tensor cores: one kernel fills the cache, and the next attends to it.

#define HEAD_CHUNKS (MAX_BATCH_HEAD / CHUNK)
#define TILE_KEYS 64

// batch_rotate gives each head of a token (blockIdx.x) a warp. The queries wait in `out` for batch_attend.
KERNEL(TENSOR_BLOCK, 1) batch_rotate(Batched<AttendArgs> batched) {
  const AttendArgs& a = batched.op;
  await_previous();
  const int head = blockIdx.y * TENSOR_WARPS + threadIdx.x / WARP, position = *a.position + blockIdx.x;
  if (head >= a.heads + a.kv_heads) return;
  const float* x = a.qkv + ((u64)blockIdx.x * (a.heads + 2 * a.kv_heads) + head) * a.head_size;
  const float* angles = a.rotary + (u64)position * a.head_size;
  if (head < a.heads) {
    float* query = a.out + ((u64)blockIdx.x * a.heads + head) * a.head_size;
    rotate(x, a.query_norm, angles, a.head_size, a.eps, [&](int i, float value) { query[i] = value; });
    return;
  }
  const u64 slot = ((u64)(head - a.heads) * a.positions + position) * a.head_size;
  rotate(x, a.key_norm, angles, a.head_size, a.eps, [&](int i, float value) { ((u16*)a.keys)[slot + i] = to_half(value); });
  for (int i = threadIdx.x % WARP; i < a.head_size; i += WARP) ((u16*)a.values)[slot + i] = to_half(x[a.kv_heads * a.head_size + i]);
}

typedef uint4 CacheTile[TILE_KEYS][HEAD_CHUNKS + 1];  // the extra chunk spreads a column over the banks

// fetch_tile gives zeros past `last` and past the head's size, where the cache may hold anything.
DEVICE void fetch_tile(CacheTile& tile, const uint4* cache, int first, int last, int chunks) {
  const int chunk = threadIdx.x % HEAD_CHUNKS, pass = TENSOR_BLOCK / HEAD_CHUNKS;
  UNROLL for (int i = 0; i < TILE_KEYS / pass; i++) {
    const int key = i * pass + threadIdx.x / HEAD_CHUNKS;
    const bool wanted = first + key <= last && chunk < chunks;
    start_copy(&tile[key][chunk], wanted ? cache + (first + key) * chunks + chunk : cache, wanted);
  }
}

// batch_attend gives a block one head (blockIdx.x) of TILE_TOKENS tokens, and each warp 16 of them. It walks the
// cache in tiles with a running softmax, so no matrix of scores is ever stored.
KERNEL(TENSOR_BLOCK, 2) batch_attend(Batched<AttendArgs> batched) {
  __shared__ CacheTile keys, values;
  const AttendArgs& a = batched.op;
  await_previous();
  const int tokens = batched.batch.tokens, start = *a.position, chunks = a.head_size / CHUNK, lane = threadIdx.x % WARP;
  const int first_token = (gridDim.y - 1 - blockIdx.y) * TILE_TOKENS;  // the longest rows start first
  const int last = start + lesser(first_token + TILE_TOKENS, tokens) - 1;
  const u64 cache = (u64)(blockIdx.x / (a.heads / a.kv_heads)) * a.positions * chunks;
  fetch_tile(keys, a.keys + cache, 0, last, chunks);

  const int token = first_token + my_token();
  auto pair_at = [&](int r, int chunk) {
    return (float2*)(a.out + ((u64)(token + 8 * r) * a.heads + blockIdx.x) * a.head_size + chunk * CHUNK) + quad_lane();
  };
  unsigned query[HEAD_CHUNKS / 2][4];
  UNROLL for (int chunk = 0; chunk < HEAD_CHUNKS; chunk++) {
    UNROLL for (int r = 0; r < 2; r++) {
      const float2 pair = token + 8 * r < tokens && chunk < chunks ? *pair_at(r, chunk) : make_float2(0, 0);
      query[chunk / 2][chunk % 2 * 2 + r] = pack_half(pair.x, pair.y);
    }
  }

  const float scale = rsqrtf((float)a.head_size);
  float sums[HEAD_CHUNKS][4] = {}, highest[] = {NO_SCORE, NO_SCORE}, weight[2] = {};
  for (int first = 0; first <= last; first += TILE_KEYS) {
    finish_copies();
    fetch_tile(values, a.values + cache, first, last, chunks);
    float scores[TILE_KEYS / 8][4] = {};
    unsigned tiles[4];
    UNROLL for (int d = 0; d < HEAD_CHUNKS / 2; d++) {
      if (2 * d >= chunks) break;
      UNROLL for (int k = 0; k < TILE_KEYS / 8; k += 2) {
        load_tiles<false>(tiles, &keys[8 * k + lane / 16 * 8 + lane % 8][2 * d + lane / 8 % 2]);
        multiply_add_half(scores[k], query[d], tiles[0], tiles[1]), multiply_add_half(scores[k + 1], query[d], tiles[2], tiles[3]);
      }
    }
    finish_copies();
    if (first + TILE_KEYS <= last) fetch_tile(keys, a.keys + cache, first + TILE_KEYS, last, chunks);

    unsigned shares[TILE_KEYS / 16][4];
    UNROLL for (int r = 0; r < 2; r++) {
      const int visible = start + token + 8 * r - first - 2 * quad_lane();
      float top = highest[r];
      UNROLL for (int k = 0; k < TILE_KEYS / 8; k++) {
        UNROLL for (int i = 0; i < 2; i++) {
          float& score = scores[k][2 * r + i];
          score = 8 * k + i <= visible ? score * scale : 2 * NO_SCORE;
          top = fmaxf(top, score);
        }
      }
      UNROLL for (int mask = 1; mask < 4; mask *= 2) top = fmaxf(top, __uint_as_float(shuffle_xor(__float_as_uint(top), mask)));
      const float fade = __expf(highest[r] - top);
      highest[r] = top, weight[r] *= fade;
      UNROLL for (int chunk = 0; chunk < HEAD_CHUNKS; chunk++) sums[chunk][2 * r] *= fade, sums[chunk][2 * r + 1] *= fade;
      UNROLL for (int k = 0; k < TILE_KEYS / 8; k++) {
        const float even = __expf(scores[k][2 * r] - top), odd = __expf(scores[k][2 * r + 1] - top);
        weight[r] += even + odd;
        shares[k / 2][k % 2 * 2 + r] = pack_half(even, odd);
      }
    }
    UNROLL for (int chunk = 0; chunk < HEAD_CHUNKS; chunk += 2) {
      if (chunk >= chunks) break;
      UNROLL for (int k = 0; k < TILE_KEYS / 16; k++) {
        load_tiles<true>(tiles, &values[16 * k + lane % 16][chunk + lane / 16]);
        multiply_add_half(sums[chunk], shares[k], tiles[0], tiles[1]), multiply_add_half(sums[chunk + 1], shares[k], tiles[2], tiles[3]);
      }
    }
  }

  UNROLL for (int r = 0; r < 2; r++) {
    const float share = 1 / lane_sum(weight[r], 4);
    UNROLL for (int chunk = 0; chunk < HEAD_CHUNKS; chunk++) {
      if (token + 8 * r < tokens && chunk < chunks) *pair_at(r, chunk) = make_float2(sums[chunk][2 * r] * share, sums[chunk][2 * r + 1] * share);
    }
  }
}
