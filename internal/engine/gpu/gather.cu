// op.Gather.

struct GatherArgs {
  const State* states;
  const int* slots;
  int *tokens, *positions;
  int rows;
};

KERNEL(BLOCK, 1) gather(GatherArgs a) {
  await_previous();
  const int row = blockIdx.x * BLOCK + threadIdx.x;
  if (row >= a.rows) return;
  const State state = a.slots[row] < 0 ? State{} : a.states[a.slots[row]];
  a.tokens[row] = state.token, a.positions[row] = state.position;
}
