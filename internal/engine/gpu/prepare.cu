// prepare_input writes a Prepared input that no other kernel could, with a thread for each value of the vector blockIdx.x.

struct PrepareArgs {
  const float* x;
  Preparer out;
};

KERNEL(BLOCK, 1) prepare_input(PrepareArgs a) {
  release_next();
  const int i = blockIdx.y * BLOCK + threadIdx.x;
  const bool wanted = i < a.out.to.width;
  await_previous();
  const float value = wanted ? a.x[(u64)blockIdx.x * a.out.to.width + i] : 0;
  store_prepared(a.out, blockIdx.x, i, wanted, value, load_factors(a.out, blockIdx.x, i, wanted));
}
