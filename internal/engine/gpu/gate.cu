// op.Gate for one token.

struct GateArgs {
  Input in;
  const uint4 *gates, *ups;
  const Choice* choices;  // null in a dense model; else blockIdx.y picks one
  float* out;
  u64 expert_stride;  // in chunks
};

DEVICE float silu(float x) { return x / (1 + expf(-x)); }

KERNEL(BLOCK, RESIDENT) gate(GateArgs a) {
  __shared__ WarpSums sums;
  release_next();
  Choice choice = {0, 1};
  if (a.choices) {
    await_previous();
    choice = a.choices[blockIdx.y];
  }
  Rows rows;
  UNROLL for (int r = 0; r < ROWS; r++) {
    rows[r] = (r % 2 ? a.ups : a.gates) + choice.expert * a.expert_stride + (u64)team_row(a.in, ROWS / 2, r / 2) * a.in.chunks;
  }
  multiply<true>(a.in, rows, sums, InOrder(), [] { await_previous(); });
  if (const int row = my_row(a.in, ROWS / 2); row >= 0) {
    const float gated = product<true>(a.in, sums, 2 * threadIdx.x), up = product<true>(a.in, sums, 2 * threadIdx.x + 1);
    a.out[blockIdx.y * a.in.rows + row] = silu(gated) * up * choice.weight;
  }
}
