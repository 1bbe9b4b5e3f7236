// The input of a typed product, in the two forms that weight types multiply by. Its vectors follow one another as if
// they were one. Each run of sixteen values is also rounded to 16-bit integers with one scale, which keeps all but
// about 1e-5 of it, and lets one instruction multiply two codes.
//
// It has a norm's gains but not its scale, which the product applies to its sums. So no run needs any other, and
// whichever kernel computes a run can prepare it on the way.

#define RUN 16

struct Prepared {
  float* floats;
  uint4* integers;  // in four planes, so that neighbouring lanes read neighbouring chunks; null if no type has this width
  float2* runs;     // each run's scale, and the sum of its rounded values
  float* squares;   // of each run, before the gains; null without a norm
  unsigned plane;   // chunks in each
  int width;
};

DEVICE uint4* integers_of(const Prepared& in, unsigned chunk) { return in.integers + (chunk % 4 * in.plane + chunk / 4); }
DEVICE int runs_in_vector(const Prepared& in) { return (in.width + RUN - 1) / RUN; }

// A Preparer says where values go, and what they are multiplied by first. If to.floats is null, nobody wants them.
struct Preparer {
  Prepared to;
  const void* norm;     // may be null
  const float* damper;  // may be null: see op.Damper
  int float_norm, damper_stride, damper_run, damper_run_stride;
};

// Factors are loaded apart from their use, so that a kernel need not wait for them.
struct Factors {
  unsigned gain;
  float logit;
};

DEVICE Factors load_factors(const Preparer& p, unsigned vector, unsigned i, bool wanted) {
  Factors factors = {0, 0};
  if (wanted && p.norm) factors.gain = p.float_norm ? ((const unsigned*)p.norm)[i] : ((const u16*)p.norm)[i];
  if (wanted && p.damper) factors.logit = p.damper[(u64)vector * p.damper_stride + i / p.damper_run * p.damper_run_stride + i % p.damper_run];
  return factors;
}

// magnitude orders values as integers, where a NaN is the largest, so that it spoils its run's scale and is not lost.
DEVICE unsigned magnitude(float value) { return __float_as_uint(value) & 0x7fffffffu; }

// store_prepared is called by a whole warp, in which each half has a run, with value i of the vector in each lane.
DEVICE void store_prepared(const Preparer& p, unsigned vector, unsigned i, bool wanted, float value, const Factors& factors) {
  const unsigned index = vector * p.to.width + i;
  const bool leads = wanted && i % RUN == 0;
  if (!wanted) value = 0;
  if (p.norm) {
    const float squares = lane_sum(value * value, RUN);
    if (leads) p.to.squares[vector * runs_in_vector(p.to) + i / RUN] = squares;
    value *= __uint_as_float(p.float_norm ? factors.gain : factors.gain << 16);
  }
  if (p.damper) value *= sigmoid(factors.logit);
  if (wanted) p.to.floats[index] = value;
  if (!p.to.integers) return;

  unsigned largest = max(magnitude(value), magnitude(1e-30f));
  UNROLL for (int mask = 1; mask < RUN; mask *= 2) largest = max(largest, shuffle_xor(largest, mask));
  const float scale = __uint_as_float(largest) * (1.0f / 32767);
  const int rounded = __float2int_rn(__fdividef(value, scale));
  if (wanted) ((short*)integers_of(p.to, index / CHUNK))[index % CHUNK] = rounded;
  const float sum = lane_sum(rounded, RUN);
  if (leads) p.to.runs[index / RUN] = make_float2(scale, scale * sum);
}
