// The small kernels that keep a step's choices on the device: of a token, and of its experts.

struct EmbedArgs {
  const uint4* table;
  const int* tokens;  // blockIdx.y picks one
  float* out;
  int chunks;
};

KERNEL(BLOCK, 1) embed(EmbedArgs a) {
  release_next();
  await_previous();
  const int chunk = blockIdx.x * BLOCK + threadIdx.x;
  if (chunk >= a.chunks) return;
  float row[CHUNK];
  widen_bf16(a.table[(u64)a.tokens[blockIdx.y] * a.chunks + chunk], row);
  store_floats(a.out + (blockIdx.y * a.chunks + chunk) * CHUNK, row);
}

struct RouteArgs {
  const float* logits;
  Choice* choices;
  int experts, active, normalize;
};

// route gives each token a block and each expert a thread, which finds its place by counting the experts that beat it.
KERNEL(MAX_EXPERTS, 1) route(RouteArgs a) {
  __shared__ u64 ranks[MAX_EXPERTS];
  __shared__ float sorted[MAX_EXPERTS];
  release_next();
  await_previous();
  const int expert = threadIdx.x;  // the block has exactly one thread for each
  const float logit = a.logits[blockIdx.x * a.experts + expert];
  const u64 mine = ranks[expert] = candidate(logit, expert);
  __syncthreads();
  int place = 0;
  _Pragma("unroll 8") for (int other = 0; other < a.experts; other++) place += ranks[other] > mine;
  sorted[place] = logit;
  __syncthreads();
  if (place >= a.active) return;
  float total = 0;
  for (int i = 0; i < (a.normalize ? a.active : a.experts); i++) total += expf(sorted[i] - sorted[0]);
  a.choices[blockIdx.x * a.active + place] = {expert, expf(logit - sorted[0]) / total};
}

struct State {
  int non_finite, picked, position, token;
};

struct PickArgs {
  const u64* candidates;
  State* state;
  int* history;
  int count, history_size;
};

KERNEL(PICK_BLOCK, 1) pick(PickArgs a) {
  __shared__ u64 warp_best[PICK_BLOCK / WARP];
  release_next();
  await_previous();
  State state = *a.state;
  u64 best = 0;
  _Pragma("unroll 4") for (int i = threadIdx.x; i < a.count; i += PICK_BLOCK) best = a.candidates[i] > best ? a.candidates[i] : best;
  best = warp_max(best);
  if (threadIdx.x % WARP == 0) warp_best[threadIdx.x / WARP] = best;
  __syncthreads();
  if (threadIdx.x >= WARP) return;
  best = warp_max(threadIdx.x < PICK_BLOCK / WARP ? warp_best[threadIdx.x] : 0);
  if (threadIdx.x > 0) return;
  state.non_finite |= best >> 32 == NON_FINITE_RANK;
  state.token = candidate_id(best);
  state.position++;
  if (state.picked < a.history_size) a.history[state.picked++] = state.token;
  *a.state = state;
}
