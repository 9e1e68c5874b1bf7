// Matrix products on rows that lie anywhere, so that real tokens need no copy. Part of vector.h.

// out[i] = start[i] + Σ_k a[i][k * step] * b[k], over the floats [first, last) of the rows of b,
// `start` and `out`, which must all have room for whole vectors. A null `start` means zeros.
// Each sum runs in the order of k, whichever rows share its tile. A `stride` of kInPanels means
// that b lies as WritePanels leaves it.
struct Product {
  const float* const* a;
  int64_t rows, step, terms;
  const float* b;
  int64_t stride;
  const float* const* start;
  float* const* out;
};

constexpr int64_t kInPanels = 0;

inline Floats Get(const float* from) {
  Floats x;
  std::memcpy(&x, from, sizeof x);
  return x;
}

inline void Put(Floats x, float* to) { std::memcpy(to, &x, sizeof x); }

// Hides a loop's index from the compiler, which would otherwise advance a pointer for each row.
inline void KeepIndex(int64_t& index) { asm("" : "+r"(index)); }

template <int rows, int vectors>
void ProductTile(const Product& p, int64_t row, int64_t column) {
  const bool panels = p.stride == kInPanels;
  const float* a[rows];
  Floats sum[rows][vectors];
#pragma GCC unroll 8
  for (int i = 0; i < rows; ++i) {
    a[i] = p.a[row + i];
#pragma GCC unroll 3
    for (int v = 0; v < vectors; ++v) {
      sum[i][v] = p.start ? Get(p.start[row + i] + column + v * kLanes) : Floats{};
    }
  }
  const float* b = p.b + column * (panels ? p.terms : 1);
  const int64_t step = p.step, stride = panels ? vectors * kLanes : p.stride, end = p.terms * step;
  for (int64_t k = 0; k != end; k += step, b += stride) {
    KeepIndex(k);
    Floats term[vectors];
#pragma GCC unroll 3
    for (int v = 0; v < vectors; ++v) term[v] = Get(b + v * kLanes);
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
    for (int v = 0; v < vectors; ++v) Put(sum[i][v], out + v * kLanes);
  }
}

template <int... n>
constexpr auto ProductTiles(std::integer_sequence<int, n...>) {
  return std::array{&ProductTile<n / 3 + 1, n % 3 + 1>...};
}

// The vectors in the next tile. Three fill the registers. Four go as two and two, since one alone
// waits on loads.
inline int64_t VectorsInATile(int64_t columns_left) {
  const int64_t left = (columns_left + kLanes - 1) / kLanes;
  return left == 4 ? 2 : std::min<int64_t>(left, 3);
}

// Lays out the columns [first, last) of a matrix so that each tile reads one run of memory. With
// AVX2 a tile is a cache line and a half wide, so in a plain matrix it fetches two lines for each
// term. `write(column, count, to, stride)` writes `count` columns from that one.
template <typename Write>
inline void WritePanels(int64_t first, int64_t last, int64_t terms, float* out, Write write) {
  for (int64_t column = first, width; column < last; column += width) {
    width = VectorsInATile(last - column) * kLanes;
    write(column, std::min(width, last - column), out + column * terms, width);
  }
}

inline void Multiply(const Product& p, int64_t first, int64_t last) {
  static constexpr auto kTiles = ProductTiles(std::make_integer_sequence<int, 3 * kRows>());
  if (p.rows == 0) return;
  const int64_t tiles = (p.rows + kRows - 1) / kRows, even = p.rows / tiles, odd = p.rows % tiles;
  for (int64_t column = first, vectors; column < last; column += vectors * kLanes) {
    vectors = VectorsInATile(last - column);
    for (int64_t tile = 0, row = 0; tile < tiles; ++tile) {
      const int64_t rows = even + (tile < odd);
      kTiles[3 * (rows - 1) + vectors - 1](p, row, column);
      row += rows;
    }
  }
}

// The rows of a matrix, as a function of their index. Those of no matrix are null.
template <typename Float>
inline auto RowsOf(Float* matrix, int64_t stride) {
  return [=](int64_t row) { return matrix ? matrix + row * stride : nullptr; };
}

constexpr const float* kZeros = nullptr;

// A Product whose rows of a, `start` and `out` are given by functions of their index.
template <typename A, typename Start, typename Out>
inline void MultiplyEach(int64_t rows, A a, int64_t step, int64_t terms, const float* b,
                         int64_t stride, int64_t width, Start start, Out out) {
  constexpr int kAtOnce = 256;
  const float *inputs[kAtOnce], *starts[kAtOnce];
  float* outputs[kAtOnce];
  for (int64_t row = 0; row < rows;) {
    int count = 0;
    for (; count < kAtOnce && row < rows; ++count, ++row) {
      inputs[count] = a(row), starts[count] = start(row), outputs[count] = out(row);
    }
    Multiply({inputs, count, step, terms, b, stride, *starts ? starts : nullptr, outputs}, 0,
             width);
  }
}

// out[r] (+)= Σ_k a[k][r] * b[k], for a, [terms, rows], and b, [terms, width]. The rows of `out`
// lie as far apart as b's.
inline void AddOuterProducts(const float* a, int64_t rows, int64_t a_stride, const float* b,
                             int64_t width, int64_t stride, int64_t terms, float* out, bool add) {
  MultiplyEach(rows, RowsOf(a, 1), a_stride, terms, b, stride, width,
               RowsOf(add ? out : nullptr, stride), RowsOf(out, stride));
}

inline void SumRows(const float* rows, int64_t count, int64_t stride, int64_t width, float* out) {
  for (int64_t first = 0; first < width; first += kLanes) {
    const Channels at(first, width);
    Floats sum = at.Load(rows);
    for (int64_t i = 1; i < count; ++i) sum += at.Load(rows + i * stride);
    at.Overwrite(sum, out);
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
      for (int i = 0; i < kLanes; ++i) x[i] = Get(from[i] + c);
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
      for (int i = 0; i < kLanes; ++i) Put(x[i], out + (c + i) * stride + r);
    }
  }
}

inline void CopyFloats(const float* from, int64_t count, float* to) {
  if (count < kLanes) {
    for (int64_t i = 0; i < count; ++i) to[i] = from[i];
    return;
  }
  for (int64_t i = 0; i + kLanes < count; i += kLanes) Put(Get(from + i), to + i);
  Put(Get(from + count - kLanes), to + count - kLanes);
}

// Both rows must have room for whole vectors.
inline void AddScaled(float scale, const float* x, int64_t width, float* sum) {
  for (int64_t i = 0; i < width; i += kLanes) Put(Get(sum + i) + scale * Get(x + i), sum + i);
}

inline void Prefetch(const float* floats, int64_t count) {
  for (int64_t i = 0; i < count; i += 16) __builtin_prefetch(floats + i, 0, 2);
}

// Writes zeros to the rows of one text that are padding.
inline void ClearPadding(const bool* mask, int64_t length, float* rows, int64_t width) {
  for (int64_t first = 0, last; first < length; first = last + 1) {
    for (last = first; last < length && !mask[last];) ++last;
    if (last > first) std::memset(rows + first * width, 0, (last - first) * width * sizeof(float));
  }
}
