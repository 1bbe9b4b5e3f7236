// op.Project for one token.

struct ProjectArgs {
  Input in;
  const uint4 *first, *second, *third;
  float* out;
  int second_start, third_start;  // the rows at which those matrices take over
};

// matrix_with returns the matrix that has the row, moved back so that the row's own number finds it.
DEVICE const uint4* matrix_with(const ProjectArgs& a, int row) {
  const uint4* matrix = row < a.second_start ? a.first : row < a.third_start ? a.second : a.third;
  const int start = row < a.second_start ? 0 : row < a.third_start ? a.second_start : a.third_start;
  return matrix - (u64)start * a.in.chunks;
}

// project either reads the residual stream through a norm, or adds to it.
template <bool Normed>
DEVICE void project(const ProjectArgs& a) {
  __shared__ WarpSums sums;
  release_next();
  // All but the last matrix have a multiple of ROWS rows, so no team straddles two.
  Rows rows;
  team_rows(a.in, matrix_with(a, team_row(a.in, ROWS, 0)), a.in.chunks, rows);
  const int row = my_row(a.in, ROWS);
  float residual = 0;
  multiply<Normed>(a.in, rows, sums, InOrder(), [&] {
    await_previous();
    if (!Normed && row >= 0) residual = a.out[row];
  });
  if (row >= 0) a.out[row] = residual + product<Normed>(a.in, sums, threadIdx.x);
}

KERNEL(BLOCK, RESIDENT) project_normed(ProjectArgs a) { project<true>(a); }
KERNEL(BLOCK, RESIDENT) project_residual(ProjectArgs a) { project<false>(a); }
