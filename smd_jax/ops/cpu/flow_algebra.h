// The flow model's small sums, softmaxes and layers. Part of flow_pair.h.

typedef float Unaligned __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));

inline Unaligned& At(float* x) { return *reinterpret_cast<Unaligned*>(x); }
inline Floats At(const float* x) { return Get(x); }
inline Floats Relu(Floats x) { return x < 0 ? Floats{} : x; }  // Keeps a NaN.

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

// In place. `x` has room for Padded(size) floats, of which the spare ones become zero.
inline void Softmax(float* x, int64_t size) {
  const int64_t padded = Padded(size);
  Floats lane, top = Floats{} - 1e30f, sum = {};
  for (int i = 0; i < kLanes; ++i) lane[i] = i;
  for (int64_t i = 0; i < padded; i += kLanes) {
    At(x + i) = lane < static_cast<float>(size - i) ? At(x + i) : Floats{} - 1e30f;
    top = Max(top, At(x + i));
  }
  const float largest = Fold<true>(top);
  for (int64_t i = 0; i < padded; i += kLanes) sum += At(x + i) = Exp(At(x + i) - largest);
  const float scale = 1 / Fold<false>(sum);
  for (int64_t i = 0; i < padded; i += kLanes) At(x + i) *= scale;
}

// c = a b + bias, where b and c have `columns` floats a row, and a row of a starts every `stride`.
inline void MultiplyRows(int64_t rows, const float* a, int64_t stride, int64_t terms,
                         const float* b, const float* bias, float* c, int64_t columns) {
  constexpr int kAtOnce = 96;
  const float *inputs[kAtOnce], *starts[kAtOnce];
  float* outputs[kAtOnce];
  for (int64_t row = 0; row < rows;) {
    int count = 0;
    for (; count < kAtOnce && row < rows; ++count, ++row) {
      inputs[count] = a + row * stride, starts[count] = bias, outputs[count] = c + row * columns;
    }
    Multiply({inputs, count, 1, terms, b, columns, bias ? starts : nullptr, outputs}, 0, columns);
  }
}

inline void Dense(const float* x, int64_t rows, int64_t stride, int64_t inputs, const float* layer,
                  float* out, int64_t outputs) {
  MultiplyRows(rows, x, stride, inputs, layer, layer + inputs * outputs, out, outputs);
}

// Writes x, [rows, columns] with `stride` floats a row, to out, [columns, Padded(rows)].
inline void Transpose(const float* x, int64_t rows, int64_t columns, int64_t stride, float* out) {
  if (Padded(rows) - rows >= kLanes) std::memset(out, 0, columns * Padded(rows) * sizeof(float));
  Transpose([=](int64_t row) { return x + row * stride; }, rows, columns, out, Padded(rows));
}
