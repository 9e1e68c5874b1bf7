// One block of columns of a matrix product, compiled for each instruction set. Both matrices are
// first copied, a piece at a time, into the layout that the innermost loop reads.

constexpr int64_t kPanelColumns = 3 * kLanes, kBlockColumns = kBlockPanels * kPanelColumns;
constexpr int64_t kStripStride = kBlockTerms + 16;  // As `Stride` gives.

// to[r * stride + c] = x[row + r, column + c]. Rows of `to` may be filled to whole vectors.
inline void CopyPiece(const Operand& x, int64_t row, int64_t column, int64_t rows, int64_t columns,
                      float* to, int64_t stride) {
  if (x.transposed) {
    return Transpose([&](int64_t c) { return x.Row(column + c) + row; }, columns, rows, to, stride);
  }
  for (int64_t r = 0; r < rows; ++r) CopyFloats(x.Row(row + r) + column, columns, to + r * stride);
}

// Asks the cache for one of `parts` shares of such a piece.
inline void PrefetchPiece(const Operand& x, int64_t row, int64_t column, int64_t rows,
                          int64_t columns, int64_t part, int64_t parts) {
  if (x.transposed) std::swap(row, column), std::swap(rows, columns);
  for (int64_t r = rows * part / parts; r < rows * (part + 1) / parts; ++r) {
    Prefetch(x.Row(row + r) + column, columns);
  }
}

// out (+)= kRows rows of a strip, times a panel.
inline void MultiplyTile(const float* a, const float* b, int64_t terms, bool add,
                         float* const* out) {
  Floats sum[kRows][3] = {};
#pragma GCC unroll 4
  for (int64_t k = 0; k < terms; ++k) {
    const Floats* term = reinterpret_cast<const Floats*>(b + k * kPanelColumns);
    for (int c = 0; c < kPanelColumns; c += 16) __builtin_prefetch(b + (k + 8) * kPanelColumns + c);
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 3
      for (int v = 0; v < 3; ++v) sum[i][v] += a[i * kStripStride + k] * term[v];
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < 3 * kRows; ++i) {
    float* const at = out[i / 3] + i % 3 * kLanes;
    Put(add ? sum[i / 3][i % 3] + Get(at) : sum[i / 3][i % 3], at);
  }
}

// The same, where `out` has fewer rows or columns than a tile.
inline void MultiplyEdge(const float* a, const float* b, int64_t terms, bool add, float* const* out,
                         int64_t rows, int64_t columns) {
  float whole[kRows][kPanelColumns], *starts[kRows];
  std::copy_n(whole, kRows, starts);
  MultiplyTile(a, b, terms, false, starts);
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < columns; ++c) out[r][c] = add ? whole[r][c] + out[r][c] : whole[r][c];
  }
}

// `m` has at most kBlockColumns columns.
inline void MultiplyBlock(const Matmul& m, float* scratch) {
  float *const block = scratch, *const strip = scratch + kBlockTerms * kBlockColumns;
  const int64_t panels = (m.columns + kPanelColumns - 1) / kPanelColumns;
  const int64_t runs = (m.terms + kBlockTerms - 1) / kBlockTerms;
  // An edge multiplies what lies beyond it too, which is slow if that is a subnormal number.
  std::fill_n(strip, kStripRows * kStripStride, 0);
  if (m.columns % kPanelColumns) {
    std::fill_n(block + (panels - 1) * kBlockTerms * kPanelColumns, kBlockTerms * kPanelColumns, 0);
  }

  for (int64_t run = 0; run < runs; ++run) {
    const int64_t k = m.terms * run / runs, terms = m.terms * (run + 1) / runs - k;
    const int64_t at_once = m.b.transposed ? terms : 8;  // So that `b` is read along its rows.
    for (int64_t next = 0; next < terms; next += at_once) {
      for (int64_t c = 0; c < m.columns; c += kPanelColumns) {
        CopyPiece(m.b, k + next, m.first_column + c, std::min(at_once, terms - next),
                  std::min(kPanelColumns, m.columns - c),
                  block + c * kBlockTerms + next * kPanelColumns, kPanelColumns);
      }
    }

    for (int64_t first = m.first_row; first < m.last_row; first += kStripRows) {
      const int64_t count = std::min(kStripRows, m.last_row - first);
      const int64_t coming = std::min(kStripRows, m.last_row - first - count);
      CopyPiece(m.a, first, k, count, terms, strip, kStripStride);
      for (int64_t r = 0, tile = 0; r < count; r += kRows) {
        for (int64_t c = 0; c < m.columns; c += kPanelColumns, ++tile) {
          const int64_t rows = std::min<int64_t>(kRows, count - r);
          const int64_t columns = std::min(kPanelColumns, m.columns - c);
          const float *a = strip + r * kStripStride, *b = block + c * kBlockTerms;
          float* out[kRows];
          for (int64_t i = 0; i < rows; ++i) {
            Prefetch(out[i] = m.out.Row(first + r + i) + m.first_column + c, columns);
          }
          PrefetchPiece(m.a, first + count, k, coming, terms, tile, panels * kStripRows / kRows);
          if (rows == kRows && columns == kPanelColumns) {
            MultiplyTile(a, b, terms, run > 0, out);
          } else {
            MultiplyEdge(a, b, terms, run > 0, out, rows, columns);
          }
        }
      }
    }
  }
}
