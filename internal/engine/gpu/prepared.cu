// The input of a typed product, after its norm, in the two forms that weight types multiply by. Its vectors follow
// one another as if they were one. Each run of sixteen values is also rounded to 16-bit integers with one scale,
// which keeps all but about 1e-5 of it, and lets one instruction multiply two codes.

struct Prepared {
  float* floats;
  uint4* integers;  // in four planes, so that neighbouring lanes read neighbouring chunks
  float2* runs;     // each run's scale, and the sum of its rounded values
  unsigned plane;   // chunks in each
};

DEVICE uint4* integers_of(const Prepared& in, unsigned chunk) { return in.integers + (chunk % 4 * in.plane + chunk / 4); }
