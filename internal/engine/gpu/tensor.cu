// The instructions behind batched prefill, which NVIDIA's cards have from sm_80.
//
// A tensor core multiplies a 16×16 tile by a 16×8 one. Each run of four lanes, a quad, holds rows `quad` and
// `quad + 8` of the first and of the result, and column `quad` of the second.

#define TENSOR_WARPS (TENSOR_BLOCK / WARP)

DEVICE int my_quad() { return threadIdx.x % WARP / 4; }
DEVICE int quad_lane() { return threadIdx.x % 4; }

// my_token is the first of a thread's two in a tile of tokens. The other is 8 further on.
static_assert(TILE_TOKENS == 16 * TENSOR_WARPS, "each warp takes 16 tokens");
DEVICE int my_token() { return threadIdx.x % TENSOR_BLOCK / WARP * 16 + my_quad(); }

#define MULTIPLY_ADD(name, type)                                                                                      \
  DEVICE void name(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {                               \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])                                                      \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));                                              \
  }
MULTIPLY_ADD(multiply_add_bf16, "bf16")
MULTIPLY_ADD(multiply_add_half, "f16")

DEVICE unsigned pack_bf16(float first, float second) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}

DEVICE unsigned pack_half(float first, float second) {
  unsigned pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}

DEVICE unsigned shared_address(const void* pointer) { return (unsigned)__cvta_generic_to_shared(pointer); }

// start_copy brings 16 bytes to shared memory in the background, or zeros if they are not wanted.
DEVICE void start_copy(uint4* to, const void* from, bool wanted) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from), "r"(wanted ? 16 : 0) : "memory");
}

// finish_copies waits for the whole block's copies.
DEVICE void finish_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

// load_tiles reads four 8×8 tiles, of which each lane names one row.
template <bool Transposed>
DEVICE void load_tiles(unsigned (&tiles)[4], const uint4* row) {
#define LOAD_TILES(how)                                                             \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0,%1,%2,%3}, [%4];" \
               : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3]) : "r"(shared_address(row)) : "memory")
  if (Transposed) LOAD_TILES(".trans");
  else LOAD_TILES("");
}
