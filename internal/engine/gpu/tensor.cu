// What the tiled kernels use of each kind of GPU: copies in the background and tensor cores from NVIDIA's sm_80, and
// products of a whole warp group on sm_90a. Elsewhere a copy is done when it has been started.
//
// A tensor core multiplies a 16×16 tile by a 16×8 one. Each run of four lanes, a quad, holds rows `quad` and
// `quad + 8` of the first and of the result, and column `quad` of the second.

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define TENSOR_CORES 1
#else
#define TENSOR_CORES 0
#endif
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define WARP_GROUPS 1
#else
#define WARP_GROUPS 0
#endif

// A panel is rows of PANEL chunks in shared memory. panel_at spreads each column over the banks, in the one way that a
// warp group can read.
#define PANEL 8
DEVICE int panel_at(int row, int chunk) { return row * PANEL + (chunk ^ row % 8); }

extern __shared__ __attribute__((aligned(1024))) uint4 panels[];

DEVICE int my_quad() { return threadIdx.x % WARP / 4; }
DEVICE int quad_lane() { return threadIdx.x % 4; }

// my_tile_row is the first of a thread's two rows in a tile of which each warp has 16. The other is 8 further on.
DEVICE int my_tile_row() { return threadIdx.x / WARP * 16 + my_quad(); }

#if !TENSOR_CORES

DEVICE void start_copy(uint4* to, const uint4* from, bool wanted) {
  const uint4 chunk = *from;
  const unsigned mask = wanted ? ~0u : 0;
  *to = make_uint4(chunk.x & mask, chunk.y & mask, chunk.z & mask, chunk.w & mask);
}
DEVICE void group_copies() {}
template <int Unfinished>
DEVICE void finish_copies() { __syncthreads(); }

#else

DEVICE unsigned pack_half(float first, float second) {
  unsigned pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}

#define LOG2_E 1.44269504f
DEVICE float power_of_two(float exponent) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}

DEVICE unsigned shared_address(const void* pointer) { return (unsigned)__cvta_generic_to_shared(pointer); }

// start_copy brings a chunk to shared memory in the background, or zeros if it is not wanted.
DEVICE void start_copy(uint4* to, const uint4* from, bool wanted) {
  asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from), "r"(wanted ? 16 : 0) : "memory");
}

DEVICE void group_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// finish_copies waits for the whole block's copies, but for its latest groups.
template <int Unfinished>
DEVICE void finish_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Unfinished) : "memory");
#if WARP_GROUPS
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
  __syncthreads();
}

#define MULTIPLY_ADD(name, type)                                                                                      \
  DEVICE void name(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {                               \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])                                                      \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));                                              \
  }
MULTIPLY_ADD(multiply_add_bf16, "bf16")
MULTIPLY_ADD(multiply_add_half, "f16")

// load_tiles reads four 8×8 tiles, of which each lane names one row.
template <bool Transposed>
DEVICE void load_tiles(unsigned (&tiles)[4], const uint4* row) {
#define LOAD_TILES(how)                                                             \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0,%1,%2,%3}, [%4];" \
               : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3]) : "r"(shared_address(row)) : "memory")
  if (Transposed) LOAD_TILES(".trans");
  else LOAD_TILES("");
}

#endif

#if WARP_GROUPS

// A warp group is four warps. It multiplies 64 rows by up to 256 columns in the background, straight from panels, and
// leaves each warp the sums that it would have from its own tensor core.

// describe tells a warp group where a panel is, that eight of its rows take 1,024 bytes, and how they are spread. Where
// a product reads across several panels, it must also be told how many rows each has.
DEVICE u64 describe(const uint4* panel, u64 rows = 0) { return shared_address(panel) >> 4 | rows * PANEL << 16 | 64ull << 32 | 1ull << 62; }

// hold keeps the compiler from moving work on registers past the start or the end of products that use them.
DEVICE void hold(float& value) { asm volatile("" : "+f"(value)::"memory"); }
DEVICE void hold(unsigned& value) { asm volatile("" : "+r"(value)::"memory"); }
template <class T, int Count>
DEVICE void hold(T (&values)[Count]) {
  UNROLL for (int i = 0; i < Count; i++) hold(values[i]);
}

DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void group_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// finish_products waits for all but the latest groups.
template <int Unfinished, int Tiles>
DEVICE void finish_products(float (&sums)[Tiles][4]) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Unfinished) : "memory");
  if (Unfinished == 0) hold(sums);
}

// The instruction names every register of the sums, for each number of columns.
#define SUMS_8(t) "+f"(sums[t][0]), "+f"(sums[t][1]), "+f"(sums[t][2]), "+f"(sums[t][3])
#define SUMS_16(t) SUMS_8(t), SUMS_8(t + 1)
#define SUMS_32(t) SUMS_16(t), SUMS_16(t + 2)
#define SUMS_64(t) SUMS_32(t), SUMS_32(t + 4)
#define SUMS_128(t) SUMS_64(t), SUMS_64(t + 8)
#define SUMS_256(t) SUMS_128(t), SUMS_128(t + 16)
#define TEN(d) "%" #d "0,%" #d "1,%" #d "2,%" #d "3,%" #d "4,%" #d "5,%" #d "6,%" #d "7,%" #d "8,%" #d "9,"
#define NAMES_16 "%0,%1,%2,%3,%4,%5,%6,%7"
#define NAMES_32 TEN() "%10,%11,%12,%13,%14,%15"
#define NAMES_64 TEN() TEN(1) TEN(2) "%30,%31"
#define NAMES_128 TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) "%60,%61,%62,%63"
#define NAMES_256 TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11) "%120,%121,%122,%123,%124,%125,%126,%127"

#define START_PRODUCT(columns, inputs)                                                                                    \
  DEVICE void start_product(float (&sums)[columns / 8][4], u64 a, u64 b) {                                                \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32.bf16.bf16 {" NAMES_##columns "}, " inputs ", 1, 1, 1, 0, 0;" \
                 : SUMS_##columns(0) : "l"(a), "l"(b));                                                                   \
  }
START_PRODUCT(16, "%8, %9")
START_PRODUCT(32, "%16, %17")
START_PRODUCT(64, "%32, %33")
START_PRODUCT(128, "%64, %65")
START_PRODUCT(256, "%128, %129")

// These take halves, the first from registers. Weighing reads its panels transposed.
#define START_HALF_PRODUCT(name, columns, inputs, transposed)                                                                      \
  DEVICE void name(float (&sums)[columns / 8][4], const unsigned (&a)[4], u64 b) {                                                 \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32.f16.f16 {" NAMES_##columns "}, " inputs ", 1, 1, 1, " #transposed ";" \
                 : SUMS_##columns(0) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));                                        \
  }
START_HALF_PRODUCT(start_scoring, 64, "{%32,%33,%34,%35}, %36", 0)
START_HALF_PRODUCT(start_weighing, 128, "{%64,%65,%66,%67}, %68", 1)

#endif
