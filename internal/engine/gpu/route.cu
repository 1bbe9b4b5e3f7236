// op.Route, which keeps the choice of experts on the device.

struct RouteArgs {
  const float* logits;
  Choice* choices;
  int experts, active, normalize;
  int stride;  // from one token's logits to the next's
};

// route gives each token a block and each expert a thread, which finds its place by counting the experts that beat it.
KERNEL(MAX_EXPERTS, 1) route(RouteArgs a) {
  __shared__ u64 ranks[MAX_EXPERTS];
  __shared__ float sorted[MAX_EXPERTS];
  release_next();
  await_previous();
  const int expert = threadIdx.x;  // the block has exactly one thread for each
  const float logit = a.logits[blockIdx.x * a.stride + expert];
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
