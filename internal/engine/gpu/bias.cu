// op.AddBias, with a thread for each value of the token blockIdx.x.

struct BiasArgs {
  float* x;
  const float *first, *second, *third;
  int second_start, third_start, width;
};

KERNEL(BLOCK, 1) add_bias(BiasArgs a) {
  release_next();
  const int i = blockIdx.y * BLOCK + threadIdx.x;
  const float bias = i < a.second_start ? a.first[i] : i < a.third_start ? a.second[i - a.second_start] : i < a.width ? a.third[i - a.third_start] : 0;
  await_previous();
  if (i < a.width) a.x[(u64)blockIdx.x * a.width + i] += bias;
}
