// op.Pick, which keeps the choice of a token on the device.

struct State {
  int non_finite, picked, position, token;
};

struct PickArgs {
  const u64* candidates;
  State* state;
  int* history;
  const int* slots;  // blockIdx.x picks one; null in a session
  int count, history_size;
};

KERNEL(PICK_BLOCK, 1) pick(PickArgs a) {
  __shared__ u64 warp_best[PICK_BLOCK / WARP];
  release_next();
  await_previous();
  const int slot = a.slots ? a.slots[blockIdx.x] : 0;
  if (slot < 0) return;
  a.candidates += blockIdx.x * a.count, a.state += slot, a.history += (u64)slot * a.history_size;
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
