// Newton-Schulz iterations on one matrix. Compiled for each instruction set.

// out = xᵀ x, for x of `terms` rows. Only the blocks from the diagonal up are multiplied.
inline void Gram(const float* x, int64_t terms, int64_t size, int64_t stride, float* out) {
  constexpr int64_t kBlock = 3 * kLanes;
  for (int64_t first = 0; first < size; first += kBlock) {
    const int64_t rows = std::min(kBlock, size - first), right = size - first - rows;
    float* const corner = out + first * stride + first;
    AddOuterProducts(x + first, rows, stride, x + first, size - first, stride, terms, corner,
                     false);
    Transpose(RowsOf(corner + rows, stride), rows, right, corner + rows * stride, stride);
  }
}

inline void Orthogonalise(const Tall& matrix, const NewtonSchulz& rule, void* memory) {
  const int64_t rows = matrix.rows, size = matrix.columns, stride = Stride(size);
  float *x = static_cast<float*>(memory), *next = x + rows * stride;
  float *const gram = next + rows * stride, *const factor = gram + size * stride;
  std::fill_n(x, rows * stride, 0.0f);
  for (int64_t r = 0; r < rows; ++r) CopyFloats(matrix.given + r * size, size, x + r * stride);
  for (int64_t step = 0; step < rule.steps; ++step, std::swap(x, next)) {
    Gram(x, rows, size, stride, gram);
    Gram(gram, size, size, stride, factor);
    for (int64_t r = 0; r < size; ++r) {
      float* const row = factor + r * stride;
      for (int64_t c = 0; c < size; ++c) row[c] = rule.b * gram[r * stride + c] + rule.c * row[c];
      row[r] += rule.a;
    }
    MultiplyEach(rows, RowsOf(x, stride), 1, size, factor, stride, size, RowsOf(kZeros, 0),
                 RowsOf(next, stride));
  }
  for (int64_t r = 0; r < rows; ++r) CopyFloats(x + r * stride, size, matrix.result + r * size);
}
