// op.Route, which keeps the choice of experts on the device.

struct RouteArgs {
  const float* logits;
  Choice* choices;
  int experts, active, normalize;
  int stride;  // from one token's logits to the next's
};

// beaten_by counts the ranks above a thread's own. There is an even number of them.
DEVICE int beaten_by(const u64* ranks, int count, u64 mine) {
  int above = 0;
  _Pragma("unroll 16") for (int i = 0; i < count; i += 2) above += (ranks[i] > mine) + (ranks[i + 1] > mine);
  return above;
}

// route gives each token a block and each expert a thread, which finds its place by counting the experts that beat it:
// first in its warp, and then among the best of every warp.
KERNEL(MAX_EXPERTS, 1) route(RouteArgs a) {
  __shared__ __attribute__((aligned(16))) u64 ranks[MAX_EXPERTS], finalists[MAX_EXPERTS];
  __shared__ float highest, warp_totals[MAX_EXPERTS / WARP];
  release_next();
  const int expert = threadIdx.x, warp = expert / WARP, warps = blockDim.x / WARP, kept = lesser((a.active + 1) & ~1, WARP);
  finalists[expert] = 0;
  await_previous();
  const float logit = expert < a.experts ? a.logits[blockIdx.x * a.stride + expert] : 0;
  const u64 mine = ranks[expert] = expert < a.experts ? candidate(logit, expert) : 0;
  __syncthreads();
  const int in_warp = beaten_by(ranks + warp * WARP, WARP, mine);
  const bool is_finalist = expert < a.experts && in_warp < kept;
  if (is_finalist) finalists[warp * kept + in_warp] = mine;
  __syncthreads();
  const int place = is_finalist ? beaten_by(finalists, warps * kept, mine) : a.active;
  if (place == 0) highest = logit;
  __syncthreads();

  const float share = expf(logit - highest), sum = lane_sum(expert < a.experts && (place < a.active || !a.normalize) ? share : 0, WARP);
  if (expert % WARP == 0) warp_totals[warp] = sum;
  __syncthreads();
  if (place >= a.active) return;
  float total = 0;
  for (int i = 0; i < warps; i++) total += warp_totals[i];
  a.choices[blockIdx.x * a.active + place] = {expert, share / total};
}
