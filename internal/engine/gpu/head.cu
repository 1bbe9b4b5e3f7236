// op.Head.

struct HeadArgs {
  Input in;
  const uint4* weights;
  float *logits, *unrounded;
  u64* candidates;  // one for each block
};

DEVICE float round_if_asked(const HeadArgs& a, u64 at, float logit) {
  if (!a.unrounded) return logit;
  a.unrounded[at] = logit;
  return from_bf16(to_bf16(logit));
}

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
    const float logit = round_if_asked(a, row, product<true>(a.in, sums, threadIdx.x));
    a.logits[row] = logit;
    best = candidate(logit, row);
  }
  best = warp_max(best);
  if (threadIdx.x == 0) a.candidates[blockIdx.x] = best;
}

// rank finishes the logits that a tiled product has left for a token (blockIdx.y). A warp makes one candidate at a time.
KERNEL(BLOCK, 1) rank(HeadArgs a) {
  static_assert(BLOCK / WARP * ROWS == WARP, "head and rank must make the same candidates");
  release_next();
  await_previous();
  const int first = blockIdx.x * RANK_DEPTH * BLOCK + threadIdx.x, rows = a.in.rows;
  const u64 start = (u64)blockIdx.y * rows;
  float logits[RANK_DEPTH];
  UNROLL for (int i = 0; i < RANK_DEPTH; i++) logits[i] = a.logits[start + lesser(first + i * BLOCK, rows - 1)];
  UNROLL for (int i = 0; i < RANK_DEPTH; i++) {
    const int row = first + i * BLOCK;
    if (a.unrounded && row < rows) a.logits[start + row] = logits[i] = round_if_asked(a, start + row, logits[i]);
    const u64 best = warp_max(row < rows ? candidate(logits[i], row) : 0);
    if (row % WARP == 0 && row < rows) a.candidates[blockIdx.y * ((rows + WARP - 1) / WARP) + row / WARP] = best;
  }
}
