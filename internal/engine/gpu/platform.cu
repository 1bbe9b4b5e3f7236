// All that differs between CUDA and HIP. No header is included, because the run-time compilers ship few.
//
// A "warp" here is 32 neighbouring threads. On a 64-wide wave that is half of one, which works because shuffles
// never reach across 32 lanes and nothing relies on lockstep.

typedef unsigned long long u64;
typedef unsigned short u16;

#define DEVICE static __device__ __forceinline__
#define KERNEL(threads, blocks) extern "C" __global__ void __launch_bounds__(threads, blocks)
#define UNROLL _Pragma("unroll")

#if defined(__HIP_DEVICE_COMPILE__) || defined(__HIPCC_RTC__)

DEVICE unsigned shuffle_xor(unsigned value, int mask) { return __shfl_xor(value, mask, WARP); }
DEVICE uint4 load_once(const uint4* from) { return *from; }
DEVICE uint4 load_fresh(const uint4* from) { return *from; }
DEVICE void prefetch(const void*) {}
DEVICE u16 to_half(float value) { return __builtin_bit_cast(u16, (_Float16)value); }
DEVICE float from_half(u16 bits) { return __builtin_bit_cast(_Float16, bits); }

#else

DEVICE unsigned shuffle_xor(unsigned value, int mask) { return __shfl_xor_sync(0xffffffffu, value, mask); }

// load_once reads weights without evicting the activations from the first-level cache.
DEVICE uint4 load_once(const uint4* from) {
  uint4 v;
  asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0,%1,%2,%3}, [%4];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from));
  return v;
}

// load_fresh goes past the first-level cache, which may hold what another block has since overwritten.
DEVICE uint4 load_fresh(const uint4* from) {
  uint4 v;
  asm volatile("ld.global.cg.v4.u32 {%0,%1,%2,%3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from));
  return v;
}

DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

DEVICE u16 to_half(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

DEVICE float from_half(u16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

#endif

// From sm_90 a kernel may start while the one before it runs, and so have its weights on the way when its input
// is ready. Until await_previous it must write nothing, and read only what no kernel of the same step writes.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
DEVICE void release_next() { asm volatile("griddepcontrol.launch_dependents;"); }
DEVICE void await_previous() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
#else
DEVICE void release_next() {}
DEVICE void await_previous() {}
#endif
