// op.Copy.

struct CopyArgs {
  unsigned* dst;
  const unsigned* src;
  int words;
};

// copy is a kernel, not a copy node, so that a graph with taps still holds only kernels.
KERNEL(BLOCK, 1) copy(CopyArgs a) {
  release_next();
  await_previous();
  const int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < a.words) a.dst[i] = a.src[i];
}
