// Matrix products on rows that lie anywhere, so that real tokens need no copy. Part of
// vector_kernels.h.

// out[i] = start[i] + Σ_k a[i][k * step] * b[k], over the floats [first, last) of the rows of b,
// `start` and `out`, which must all have room for whole vectors. A null `start` means zeros.
// Each sum runs in the order of k, whichever rows share its tile.
struct Product {
  const float* const* a;
  int64_t rows, step, terms;
  const float* b;
  int64_t stride;
  const float* const* start;
  float* const* out;
};

typedef float Unaligned __attribute__((vector_size(4 * kLanes), may_alias, aligned(4)));

inline const Unaligned& At(const float* x) { return *reinterpret_cast<const Unaligned*>(x); }
inline Unaligned& At(float* x) { return *reinterpret_cast<Unaligned*>(x); }

template <int rows, int vectors>
void ProductTile(const Product& p, int64_t row, int64_t column) {
  const float* a[rows];
  Floats sum[rows][vectors];
#pragma GCC unroll 8
  for (int i = 0; i < rows; ++i) {
    a[i] = p.a[row + i];
#pragma GCC unroll 3
    for (int v = 0; v < vectors; ++v) {
      sum[i][v] = p.start ? Floats(At(p.start[row + i] + column + v * kLanes)) : Floats{};
    }
  }
  const float* b = p.b + column;
  const int64_t step = p.step, stride = p.stride, end = p.terms * step;
  for (int64_t k = 0; k != end; k += step, b += stride) {
    Floats term[vectors];
#pragma GCC unroll 3
    for (int v = 0; v < vectors; ++v) term[v] = At(b + v * kLanes);
#pragma GCC unroll 8
    for (int i = 0; i < rows; ++i) {
#pragma GCC unroll 3
      for (int v = 0; v < vectors; ++v) sum[i][v] += a[i][k] * term[v];
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < rows; ++i) {
    float* const out = p.out[row + i] + column;
#pragma GCC unroll 3
    for (int v = 0; v < vectors; ++v) At(out + v * kLanes) = sum[i][v];
  }
}

template <int... n>
constexpr auto ProductTiles(std::integer_sequence<int, n...>) {
  return std::array{&ProductTile<n / 3 + 1, n % 3 + 1>...};
}

inline void Multiply(const Product& p, int64_t first, int64_t last) {
  static constexpr auto kTiles = ProductTiles(std::make_integer_sequence<int, 3 * kRows>());
  if (p.rows == 0) return;
  const int64_t tiles = (p.rows + kRows - 1) / kRows, even = p.rows / tiles, odd = p.rows % tiles;
  for (int64_t column = first, vectors; column < last; column += vectors * kLanes) {
    // Three vectors fill the registers. Four go as two and two, since one alone waits on loads.
    const int64_t left = (last - column + kLanes - 1) / kLanes;
    vectors = left == 4 ? 2 : std::min<int64_t>(left, 3);
    for (int64_t tile = 0, row = 0; tile < tiles; ++tile) {
      const int64_t rows = even + (tile < odd);
      kTiles[3 * (rows - 1) + vectors - 1](p, row, column);
      row += rows;
    }
  }
}

// Interleaves the low halves of two vectors, or the high.
template <int half, int... lane>
inline Floats Zip(Floats x, Floats y, std::integer_sequence<int, lane...>) {
#ifdef __clang__
  return __builtin_shufflevector(x, y, (half * kLanes / 2 + lane / 2 + lane % 2 * kLanes)...);
#else
  return __builtin_shuffle(x, y, Counts{(half * kLanes / 2 + lane / 2 + lane % 2 * kLanes)...});
#endif
}

// out[c * stride + r] = row(r)[c]. Rows of `out` are filled to whole vectors with the last row.
template <typename Row>
inline void Transpose(Row row, int64_t rows, int64_t columns, float* out, int64_t stride) {
  constexpr auto kEachLane = std::make_integer_sequence<int, kLanes>();
  for (int64_t r = 0; r < rows; r += kLanes) {
    const float* from[kLanes];
    for (int i = 0; i < kLanes; ++i) from[i] = row(std::min(r + i, rows - 1));
    if (columns < kLanes) {
      for (int64_t c = 0; c < columns; ++c) {
        for (int i = 0; i < kLanes; ++i) out[c * stride + r + i] = from[i][c];
      }
      continue;
    }
    for (int64_t next = 0; next < columns; next += kLanes) {
      const int64_t c = std::min(next, columns - kLanes);
      Floats x[kLanes], y[kLanes];
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) x[i] = At(from[i] + c);
#pragma GCC unroll 4
      for (int round = 1; round < kLanes; round *= 2) {
#pragma GCC unroll 8
        for (int i = 0; i < kLanes / 2; ++i) {
          y[2 * i] = Zip<0>(x[i], x[i + kLanes / 2], kEachLane);
          y[2 * i + 1] = Zip<1>(x[i], x[i + kLanes / 2], kEachLane);
        }
#pragma GCC unroll 16
        for (int i = 0; i < kLanes; ++i) x[i] = y[i];
      }
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) At(out + (c + i) * stride + r) = x[i];
    }
  }
}

inline void CopyFloats(const float* from, int64_t count, float* to) {
  if (count < kLanes) {
    for (int64_t i = 0; i < count; ++i) to[i] = from[i];
    return;
  }
  for (int64_t i = 0; i + kLanes < count; i += kLanes) At(to + i) = At(from + i);
  At(to + count - kLanes) = At(from + count - kLanes);
}

// Writes zeros to the rows of one text that are padding.
inline void ClearPadding(const bool* mask, int64_t length, float* rows, int64_t width) {
  for (int64_t first = 0, last; first < length; first = last + 1) {
    for (last = first; last < length && !mask[last];) ++last;
    if (last > first) std::memset(rows + first * width, 0, (last - first) * width * sizeof(float));
  }
}
