// Sums across the lanes of a vector, and the exponential, for the flow and the encoder kernels.

typedef float Unaligned __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));

inline Unaligned& At(float* x) { return *reinterpret_cast<Unaligned*>(x); }
inline Floats At(const float* x) { return Get(x); }

// Folds the lanes in halves, which is a short chain of operations.
template <bool largest>
inline float Fold(Floats x) {
  float lanes[kLanes];
  std::memcpy(lanes, &x, sizeof x);
#pragma GCC unroll 4
  for (int half = kLanes / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) {
      const float a = lanes[i], b = lanes[i + half];
      lanes[i] = largest ? (a > b ? a : b) : a + b;
    }
  }
  return lanes[0];
}

inline float Dot(const float* x, const float* y, int64_t padded) {
  Floats sum = {};
  for (int64_t i = 0; i < padded; i += kLanes) sum += At(x + i) * At(y + i);
  return Fold<false>(sum);
}

// exp(x) for x <= 0, as 2^k times a Taylor polynomial. Zero where it is too small to matter.
inline Floats Exp(Floats x) {
  const Counts k = __builtin_convertvector(Max(x, Floats{} - 40) * 1.44269504f - 0.5f, Counts);
  const Floats whole = __builtin_convertvector(k, Floats);
  const Floats r = x - whole * 0.693359375f + whole * 2.12194440e-4f;  // ln 2, in two parts
  Floats sum = Floats{} + 1.0f / 5040;
  sum = ((sum * r + 1.0f / 720) * r + 1.0f / 120) * r + 1.0f / 24;
  sum = (((sum * r + 1.0f / 6) * r + 0.5f) * r + 1) * r + 1;
  return x < -40 ? Floats{} : sum * (Floats)((k + 127) << 23);
}
