// op.Embed.

struct EmbedArgs {
  const uint4* table;
  const int* tokens;  // blockIdx.y picks one
  float* out;
  int chunks;
};

KERNEL(BLOCK, 1) embed(EmbedArgs a) {
  release_next();
  await_previous();
  const int chunk = blockIdx.x * BLOCK + threadIdx.x;
  if (chunk >= a.chunks) return;
  float row[CHUNK];
  widen_bf16(a.table[(u64)a.tokens[blockIdx.y] * a.chunks + chunk], row);
  store_floats(a.out + (blockIdx.y * a.chunks + chunk) * CHUNK, row);
}
