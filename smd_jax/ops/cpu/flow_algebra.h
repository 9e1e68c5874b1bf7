// Small sums, softmaxes and layers. Part of flow_pair.h and of word_pair.h.

#include "lanes.h"

inline Floats Relu(Floats x) { return x < 0 ? Floats{} : x; }  // Keeps a NaN.

inline float Length(const float* x, int64_t width) {
  return std::sqrt(std::max(Dot(x, x, width), 1e-20f));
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
  MultiplyEach(rows, RowsOf(a, stride), 1, terms, b, columns, columns, RowsOf(bias, 0),
               RowsOf(c, columns));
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
