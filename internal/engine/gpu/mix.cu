// op.Mix for one token.

struct MixArgs {
  Input in;  // the chosen experts' vectors, as one long one
  const uint4* downs;
  const Choice* choices;
  float* out;
  u64 expert_stride;
  int expert_chunks;  // in a row of one expert
};

KERNEL(BLOCK, RESIDENT) mix(MixArgs a) {
  __shared__ WarpSums sums;
  release_next();
  Rows rows;
  team_rows(a.in, a.downs, a.expert_chunks, rows);
  await_previous();
  const int row = my_row(a.in, ROWS);
  const float residual = row >= 0 ? a.out[row] : 0;
  auto place = [&](unsigned chunk) { return a.choices[chunk / a.expert_chunks].expert * a.expert_stride + chunk % a.expert_chunks; };
  multiply<false>(a.in, rows, sums, place, [] {});
  if (row >= 0) a.out[row] = residual + product<false>(a.in, sums, threadIdx.x);
}
