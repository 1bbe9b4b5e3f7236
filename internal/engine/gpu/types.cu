// The weight types: see package quant for their blocks, and for the planes in which they lie here.
//
// A type says how one thread loads a group of weights, and what they stand for. Source is compiled once for each
// type, with its name in TYPE, the values in its block in BLOCK_VALUES, and the sizes of its fields in PLANES.

// A Matrix has `blocks` blocks, and its groups are numbered right through it.
struct Matrix {
  const u8* data;
  unsigned blocks;

  DEVICE constexpr int field_size(int plane) {
    constexpr int sizes[] = {PLANES, 0, 0, 0, 0, 0};
    return sizes[plane];
  }
  DEVICE constexpr int fields_before(int plane) { return plane == 0 ? 0 : field_size(plane - 1) + fields_before(plane - 1); }

  template <int Plane, class T>
  __device__ const T* plane() const {
    constexpr int before = fields_before(Plane);
    return (const T*)(data + (u64)blocks * before);
  }
};

// A Run is sixteen weights in a row, each of which is its code, a byte, times `scale`, less `offset`.
struct Run {
  unsigned codes[4];
  float scale, offset;
};

// A quantised type's group is two runs. `part` is the group's number modulo 8, which is its place in a large block.
struct Quantised {
  static constexpr bool QUANTISED = true;
  typedef u8 Code;  // a type with signed codes has no offsets
  static constexpr int GROUP = 32;
  // run_of says which of the matrix's runs is the group's first or second.
  DEVICE unsigned run_of(unsigned group, int second) { return 2 * group + second; }
  // set_up runs once in each block, with all its threads.
  DEVICE void set_up() {}
};

// nibbles makes a run of the low or the high halves of sixteen bytes.
DEVICE Run nibbles(const uint4& bytes, int high, float scale, float offset) {
  Run run = {{}, scale, offset};
  UNROLL for (int i = 0; i < 4; i++) run.codes[i] = word_of(bytes, i) >> 4 * high & 0x0f0f0f0fu;
  return run;
}

// nibbles_in_place saves the shifts, by giving high nibbles a sixteenth of the scale.
DEVICE Run nibbles_in_place(const uint4& bytes, int high, float scale, float offset) {
  Run run = {{}, high ? scale * 0.0625f : scale, offset};
  UNROLL for (int i = 0; i < 4; i++) run.codes[i] = word_of(bytes, i) & 0x0f0f0f0fu << 4 * high;
  return run;
}

DEVICE Run with_fifth_bits(Run run, unsigned bits) {
  UNROLL for (int i = 0; i < 4; i++) run.codes[i] |= spread(bits >> 4 * i) << 4;
  return run;
}

struct Q8_0 : Quantised {
  typedef signed char Code;
  uint4 low, high;
  u16 scale;

  __device__ Q8_0(const Matrix& m, unsigned group)
      : low(m.plane<0, uint4>()[2 * group]), high(m.plane<0, uint4>()[2 * group + 1]), scale(m.plane<1, u16>()[group]) {}
  __device__ Run run(int, int second) const {
    const uint4 codes = second ? high : low;
    return {{codes.x, codes.y, codes.z, codes.w}, from_half(scale), 0};
  }
};

// Nibbled is a type whose first plane has four bits for each weight, and whose others hold what is left.
struct Nibbled : Quantised {
  uint4 codes;

  __device__ Nibbled(const Matrix& m, unsigned group) : codes(load_once(m.plane<0, uint4>() + group)) {}
};

struct Q4_0 : Nibbled {
  u16 scale;

  __device__ Q4_0(const Matrix& m, unsigned group) : Nibbled(m, group), scale(m.plane<1, u16>()[group]) {}
  __device__ Run run(int, int second) const { return nibbles_in_place(codes, second, from_half(scale), 8 * from_half(scale)); }
};

struct Q4_1 : Nibbled {
  unsigned factors;

  __device__ Q4_1(const Matrix& m, unsigned group) : Nibbled(m, group), factors(m.plane<1, unsigned>()[group]) {}
  __device__ Run run(int, int second) const { return nibbles_in_place(codes, second, from_half(factors), -from_half(factors >> 16)); }
};

struct Q5_0 : Nibbled {
  unsigned bits;
  u16 scale;

  __device__ Q5_0(const Matrix& m, unsigned group) : Nibbled(m, group), bits(m.plane<1, unsigned>()[group]), scale(m.plane<2, u16>()[group]) {}
  __device__ Run run(int, int second) const {
    return with_fifth_bits(nibbles(codes, second, from_half(scale), 16 * from_half(scale)), bits >> 16 * second);
  }
};

struct Q5_1 : Q4_1 {
  unsigned bits;

  __device__ Q5_1(const Matrix& m, unsigned group) : Q4_1(m, group), bits(m.plane<2, unsigned>()[group]) {}
  __device__ Run run(int, int second) const {
    return with_fifth_bits(nibbles(codes, second, from_half(factors), -from_half(factors >> 16)), bits >> 16 * second);
  }
};

// In Q4_K and Q5_K, 32 bytes hold two parts, so a group has the same half of each.
template <int HeadPlane>
struct PairedParts : Nibbled {
  uint4 head;  // two half-precision factors, then eight 6-bit scales and as many offsets

  __device__ PairedParts(const Matrix& m, unsigned group) : Nibbled(m, group), head(m.plane<HeadPlane, uint4>()[group / 8]) {}
  DEVICE unsigned run_of(unsigned group, int second) { return group / 2 * 4 + 2 * second + group % 2; }

  // factor returns `unit` times the first or second part's scale, or after those their offsets. The first four parts'
  // are the low six bits of a byte. The others' have its top two, and a nibble of the last word.
  __device__ float factor(int part, int which, float unit) const {
    const unsigned bytes = 0x5410 + 0x1111 * (part & 2), own = permute(head.y, head.z, bytes), rest = permute(head.w, head.w >> 4, bytes);
    const unsigned four = (own >> part / 4 * 2 & (part < 4 ? 0x3f3f3f3fu : 0x30303030u)) | (rest & (part < 4 ? 0 : 0x0f0f0f0fu));
    return times_byte(unit, four, which);
  }
  __device__ float scale(int part, int second) const { return factor(part, second, from_half(head.x)); }
  __device__ float offset(int part, int second) const { return factor(part, 2 + second, from_half(head.x >> 16)); }
};

struct Q4_K : PairedParts<1> {
  __device__ Q4_K(const Matrix& m, unsigned group) : PairedParts(m, group) {}
  __device__ Run run(int part, int second) const { return nibbles_in_place(codes, second, scale(part, second), offset(part, second)); }
};

struct Q5_K : PairedParts<2> {
  uint4 bits;

  __device__ Q5_K(const Matrix& m, unsigned group) : PairedParts(m, group), bits(m.plane<1, uint4>()[group / 8 * 2 + group % 2]) {}
  __device__ Run run(int part, int second) const {
    Run run = nibbles(codes, second, scale(part, second), offset(part, second));
    UNROLL for (int i = 0; i < 4; i++) run.codes[i] |= (word_of(bits, i) >> (part & 6) + second & 0x01010101u) << 4;
    return run;
  }
};

// In Q6_K, 64 bytes hold the low nibbles of eight runs, so a group's two are four apart.
struct Q6_K : Nibbled {
  uint4 bits;
  uint2 scales;
  u16 factor;

  __device__ Q6_K(const Matrix& m, unsigned group)
      : Nibbled(m, group), bits(m.plane<1, uint4>()[group / 4 * 2 + group % 2]), scales(m.plane<2, uint2>()[group / 4]), factor(m.plane<3, u16>()[group / 8]) {}
  DEVICE unsigned run_of(unsigned group, int second) { return group / 4 * 8 + 4 * second + group % 4; }

  __device__ Run run(int part, int second) const {
    const float scale = from_half(factor) * (signed char)((second ? scales.y : scales.x) >> part % 4 * 8);
    Run run = nibbles(codes, second, scale, 32 * scale);
    UNROLL for (int i = 0; i < 4; i++) run.codes[i] |= (second ? word_of(bits, i) >> (part & 2) : word_of(bits, i) << 4 - (part & 2)) & 0x30303030u;
    return run;
  }
};

// levels replaces each of a word's lowest four nibbles by the signed byte that it stands for.
DEVICE unsigned levels(unsigned codes) {
  constexpr unsigned table[] = {LEVELS};
  const unsigned low = permute(table[0], table[1], codes & 0x7777), high = permute(table[2], table[3], codes & 0x7777);
  return permute(low, high, 0x3210 | (codes & 0x8888) >> 1);
}

DEVICE Run levelled(const uint4& bytes, int high, float scale) {
  Run run = {{}, scale, 0};
  UNROLL for (int i = 0; i < 4; i++) run.codes[i] = permute(levels(word_of(bytes, i)), levels(word_of(bytes, i) >> 16), high ? 0x7531 : 0x6420);
  return run;
}

struct IQ4_NL : Q4_0 {
  typedef signed char Code;

  __device__ IQ4_NL(const Matrix& m, unsigned group) : Q4_0(m, group) {}
  __device__ Run run(int, int second) const { return levelled(codes, second, from_half(scale)); }
};

struct IQ4_XS : Nibbled {
  typedef signed char Code;
  uint2 head;  // a half-precision factor, the high bits of eight scales, and their low nibbles

  __device__ IQ4_XS(const Matrix& m, unsigned group) : Nibbled(m, group), head(m.plane<1, uint2>()[group / 8]) {}
  __device__ Run run(int part, int second) const {
    const int scale = (head.y >> 4 * part & 15) | (head.x >> 16 + 2 * part & 3) << 4;
    return levelled(codes, second, from_half(head.x) * (scale - 32));
  }
};

#ifdef GRID
__device__ const unsigned grid_words[] = {GRID};

struct IQ3_S : Quantised {
  typedef signed char Code;
  uint2 codes;
  unsigned signs;
  u8 ninth_bits, scales;
  u16 factor;

  __device__ IQ3_S(const Matrix& m, unsigned group)
      : codes(m.plane<0, uint2>()[group]), signs(m.plane<1, unsigned>()[group]), ninth_bits(m.plane<2, u8>()[group]),
        scales(m.plane<3, u8>()[group / 2]), factor(m.plane<4, u16>()[group / 8]) {}

  // grid is in shared memory, where lanes that want scattered entries seldom wait for each other.
  DEVICE unsigned* grid() {
    __shared__ unsigned words[sizeof grid_words / sizeof(unsigned)];
    return words;
  }
  DEVICE void set_up() {
    for (int i = threadIdx.x; i < sizeof grid_words / sizeof(unsigned); i += BLOCK) grid()[i] = grid_words[i];
    __syncthreads();
  }

  __device__ Run run(int part, int second) const {
    Run run = {{}, from_half(factor) * (1 + 2 * (scales >> part % 2 * 4 & 15)), 0};
    const unsigned ninths = spread(ninth_bits >> 4 * second);
    UNROLL for (int i = 0; i < 4; i++) {
      const unsigned magnitudes = grid()[permute(second ? codes.y : codes.x, ninths, 0x40 + 0x11 * i) & 0xffff];
      // A magnitude is odd, so flipping all its other bits negates it.
      run.codes[i] = magnitudes ^ spread(signs >> 16 * second + 4 * i) * 0xfe;
    }
    return run;
  }
};
#endif

// A floating-point type's group is one chunk.
struct Floating {
  static constexpr bool QUANTISED = false;
  static constexpr int GROUP = CHUNK;
  DEVICE void set_up() {}
};

struct BF16 : Floating {
  uint4 chunk;

  __device__ BF16(const Matrix& m, unsigned group) : chunk(load_once(m.plane<0, uint4>() + group)) {}
  __device__ void widen(float (&out)[CHUNK]) const { widen_bf16(chunk, out); }
};

struct F16 : BF16 {
  __device__ F16(const Matrix& m, unsigned group) : BF16(m, group) {}
  __device__ void widen(float (&out)[CHUNK]) const { widen_half(chunk, out); }
};

struct F32 : Floating {
  float values[CHUNK];

  __device__ F32(const Matrix& m, unsigned group) { load_floats(m.plane<0, float>() + (u64)group * CHUNK, true, values); }
  __device__ void widen(float (&out)[CHUNK]) const {
    UNROLL for (int i = 0; i < CHUNK; i++) out[i] = values[i];
  }
};

typedef TYPE Group;

DEVICE Matrix matrix_of(const u8* data, unsigned groups) { return {data, (unsigned)((u64)groups * Group::GROUP / BLOCK_VALUES)}; }

#define NAMED_FOR(name, type) name##_##type
#define EXPANDED_FOR(name, type) NAMED_FOR(name, type)
// TYPED gives a kernel a name of its own for each type.
#define TYPED(name) EXPANDED_FOR(name, TYPE)
