// Arithmetic on packed bytes, for the quantised types. CUDA has an instruction for each.

typedef unsigned char u8;

#if defined(__HIP_DEVICE_COMPILE__) || defined(__HIPCC_RTC__)

DEVICE unsigned permute(unsigned low, unsigned high, unsigned s) {
  return __builtin_amdgcn_perm(high, low, (s & 7) | (s & 0x70) << 4 | (s & 0x700) << 8 | (s & 0x7000) << 12);
}

template <class Byte>
DEVICE int dot4(unsigned bytes, unsigned first_two, unsigned last_two, int sum) {
  sum += (Byte)bytes * (short)first_two + (Byte)(bytes >> 8) * (short)(first_two >> 16);
  return sum + (Byte)(bytes >> 16) * (short)last_two + (Byte)(bytes >> 24) * (short)(last_two >> 16);
}

#else

// permute picks four of the eight bytes of low and high, by the lowest four nibbles of `selectors`, each under 8.
DEVICE unsigned permute(unsigned low, unsigned high, unsigned selectors) {
  unsigned picked;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(picked) : "r"(low), "r"(high), "r"(selectors));
  return picked;
}

// dot4 adds to sum the products of four bytes, signed or not, with four signed 16-bit numbers.
template <class Byte>
DEVICE int dot4(unsigned bytes, unsigned first_two, unsigned last_two, int sum) {
#define DOT2(which, two) asm("dp2a." which " %0, %1, %2, %0;" : "+r"(sum) : "r"(two), "r"(bytes))
  if ((Byte)255 < 0) {
    DOT2("lo.s32.s32", first_two);
    DOT2("hi.s32.s32", last_two);
  } else {
    DOT2("lo.s32.u32", first_two);
    DOT2("hi.s32.u32", last_two);
  }
  return sum;
}

#endif

// times_byte multiplies by one byte of a word, with no slow conversion: as a float's low bits, it adds itself to 2²³.
DEVICE float times_byte(float factor, unsigned word, int which) {
  return fmaf(__uint_as_float(permute(word, __float_as_uint(0x1p23f), 0x7440 + which)), factor, -0x1p23f * factor);
}

// spread gives each of the lowest four bits a byte of its own.
DEVICE unsigned spread(unsigned bits) { return (bits & 15) * 0x00204081u & 0x01010101u; }

DEVICE unsigned word_of(const uint4& four, int i) { return i == 0 ? four.x : i == 1 ? four.y : i == 2 ? four.z : four.w; }
