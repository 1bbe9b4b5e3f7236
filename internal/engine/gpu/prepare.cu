// prepare writes a Prepared input, with a thread for each chunk of the vector blockIdx.x.

struct PrepareArgs {
  const float* x;
  const void* norm;     // may be null
  const float* damper;  // may be null: see op.Damper
  Prepared out;
  float eps;
  int chunks, float_norm;
  int damper_stride, damper_run, damper_run_stride;
};

// norm_scale needs the whole vector, so every block reads it all, and none waits for another.
DEVICE float norm_scale(const float* x, int chunks, float eps) {
  __shared__ float warp_squares[BLOCK / WARP];
  float squares = 0;
  _Pragma("unroll 4") for (int i = threadIdx.x; i < 2 * chunks; i += BLOCK) {
    const float4 four = ((const float4*)x)[i];
    squares += four.x * four.x + four.y * four.y + four.z * four.z + four.w * four.w;
  }
  squares = lane_sum(squares, WARP);
  if (threadIdx.x % WARP == 0) warp_squares[threadIdx.x / WARP] = squares;
  __syncthreads();
  return rsqrtf(lane_sum(warp_squares[threadIdx.x % (BLOCK / WARP)], BLOCK / WARP) / (chunks * CHUNK) + eps);
}

// store_prepared is called by both lanes that have the chunks of a run.
DEVICE void store_prepared(const Prepared& out, unsigned chunk, bool wanted, const float (&x)[CHUNK]) {
  // As integers, magnitudes keep their order, and a NaN is the largest, so that it spoils the scale and is not lost.
  unsigned largest = 0;
  UNROLL for (int i = 0; i < CHUNK; i++) largest = max(largest, __float_as_uint(x[i]) & 0x7fffffffu);
  largest = max(max(largest, shuffle_xor(largest, 1)), __float_as_uint(1e-30f));
  const float scale = __uint_as_float(largest) * (1.0f / 32767), inverse = 1 / scale;
  unsigned pairs[CHUNK / 2] = {};
  int sum = 0;
  UNROLL for (int i = 0; i < CHUNK; i++) {
    const int rounded = __float2int_rn(x[i] * inverse);
    sum += rounded;
    pairs[i / 2] |= (rounded & 0xffffu) << i % 2 * 16;
  }
  sum += shuffle_xor(sum, 1);
  if (!wanted) return;
  store_floats(out.floats + (u64)chunk * CHUNK, x);
  if (!out.integers) return;  // no quantised matrix has this width
  *integers_of(out, chunk) = make_uint4(pairs[0], pairs[1], pairs[2], pairs[3]);
  if (chunk % 2 == 0) out.runs[chunk / 2] = make_float2(scale, scale * sum);
}

KERNEL(BLOCK, 1) prepare_input(PrepareArgs a) {
  release_next();
  const int chunk = blockIdx.y * BLOCK + threadIdx.x;
  const bool wanted = chunk < a.chunks;
  const float* vector = a.x + (u64)blockIdx.x * a.chunks * CHUNK;
  float x[CHUNK], gain[CHUNK];
  load_floats((const float*)a.norm + chunk * CHUNK, wanted && a.float_norm, gain);
  if (wanted && a.norm && !a.float_norm) widen_bf16(((const uint4*)a.norm)[chunk], gain);

  await_previous();
  load_floats(vector + chunk * CHUNK, wanted, x);
  if (a.norm) {
    const float scale = norm_scale(vector, a.chunks, a.eps);
    UNROLL for (int i = 0; i < CHUNK; i++) x[i] *= scale * gain[i];
  }
  if (a.damper && wanted) {
    // A run is one value, or whole chunks.
    const int first = chunk * CHUNK, step = a.damper_run > 1;
    const float* logits = a.damper + (u64)blockIdx.x * a.damper_stride + first / a.damper_run * a.damper_run_stride + first % a.damper_run;
    UNROLL for (int i = 0; i < CHUNK; i++) x[i] *= sigmoid(logits[i * step]);
  }
  store_prepared(a.out, blockIdx.x * a.chunks + chunk, wanted, x);
}
