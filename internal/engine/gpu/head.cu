// op.Head for one token.

struct HeadArgs {
  Input in;
  const uint4* weights;
  float *logits, *unrounded;
  u64* candidates;  // one for each block
};

KERNEL(BLOCK, RESIDENT) head(HeadArgs a) {
  static_assert(BLOCK / WARP * ROWS <= WARP, "the first warp must hold all of a block's logits");
  __shared__ WarpSums sums;
  release_next();
  Rows rows;
  team_rows(a.in, a.weights, a.in.chunks, rows);
  multiply<true>(a.in, rows, sums, InOrder(), [] { await_previous(); });
  if (threadIdx.x >= WARP) return;
  u64 best = 0;
  if (const int row = my_row(a.in, ROWS); row >= 0) {
    float logit = product<true>(a.in, sums, threadIdx.x);
    if (a.unrounded) {
      a.unrounded[row] = logit;
      logit = from_bf16(to_bf16(logit));
    }
    a.logits[row] = logit;
    best = candidate(logit, row);
  }
  best = warp_max(best);
  if (threadIdx.x == 0) a.candidates[blockIdx.x] = best;
}
