// Kernels that turn weights of one type into plain numbers.

// each_chunk calls put(chunk, values) for each of a group's chunks, which are numbered right through the matrix.
template <class G, class Put>
DEVICE void each_chunk(const Matrix& matrix, unsigned group, Put put) {
  const G weights(matrix, group);
  float values[CHUNK];
  if constexpr (G::QUANTISED) {
    UNROLL for (int c = 0; c < 4; c++) {
      const Run run = weights.run(group % 8, c / 2);
      UNROLL for (int i = 0; i < CHUNK; i++) values[i] = run.scale * (typename G::Code)(run.codes[c % 2 * 2 + i / 4] >> i % 4 * 8) - run.offset;
      put(2 * G::run_of(group, c / 2) + c % 2, values);
    }
  } else {
    weights.widen(values);
    put(group, values);
  }
}

struct LookUpArgs {
  const u8* table;
  const int* tokens;  // blockIdx.x picks one
  float* out;
  int rows, groups;
};

KERNEL(BLOCK, 1) TYPED(look_up)(LookUpArgs a) {
  release_next();
  Group::set_up();
  await_previous();
  const int group = blockIdx.y * BLOCK + threadIdx.x, chunks = a.groups * (Group::GROUP / CHUNK);
  if (group >= a.groups) return;
  const unsigned token = a.tokens[blockIdx.x];
  each_chunk<Group>(matrix_of(a.table, a.rows * a.groups), token * a.groups + group, [&](unsigned chunk, const float (&values)[CHUNK]) {
    store_floats(a.out + ((u64)blockIdx.x * chunks + (chunk - token * chunks)) * CHUNK, values);
  });
}

struct WidenArgs {
  const u8* weights;
  uint4* out;
  u64 weights_stride, out_stride;  // from one expert's matrix to the next, in bytes; blockIdx.y picks one
  unsigned groups;                 // in a matrix
};

// widen rounds whole matrices to BF16. Chunks pass through shared memory, so that a warp stores neighbouring ones.
KERNEL(BLOCK, 1) TYPED(widen)(WidenArgs a) {
  constexpr int each = Group::GROUP / CHUNK;
  __shared__ uint4 chunks[BLOCK * each * 9 / 8];
  auto slot = [](unsigned chunk) { return chunk + chunk / 8; };  // spreads the lanes over the banks
  Group::set_up();
  const unsigned group = blockIdx.x * BLOCK + threadIdx.x, first = blockIdx.x * BLOCK * each;
  if (group < a.groups) {
    each_chunk<Group>(matrix_of(a.weights + blockIdx.y * a.weights_stride, a.groups), group, [&](unsigned chunk, const float (&v)[CHUNK]) {
      chunks[slot(chunk - first)] = make_uint4(pack_bf16(v[0], v[1]), pack_bf16(v[2], v[3]), pack_bf16(v[4], v[5]), pack_bf16(v[6], v[7]));
    });
  }
  __syncthreads();
  await_previous();
  uint4* out = a.out + blockIdx.y * a.out_stride / sizeof(uint4) + first;
  UNROLL for (int i = threadIdx.x; i < BLOCK * each; i += BLOCK) {
    if (first + i < a.groups * each) out[i] = chunks[slot(i)];
  }
}
