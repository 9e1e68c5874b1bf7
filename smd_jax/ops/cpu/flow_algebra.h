// Small products and softmaxes in portable vector types. flow.cc includes this once for each
// instruction set, having set kLanes (floats in a vector) and kTileVectors.

typedef float Floats __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));
typedef int32_t Ints __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));

constexpr int kTileRows = 6;

inline Floats& At(float* x) { return *reinterpret_cast<Floats*>(x); }
inline Floats At(const float* x) { return *reinterpret_cast<const Floats*>(x); }
inline Floats Max(Floats x, Floats y) { return x > y ? x : y; }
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
  const Ints k = __builtin_convertvector(Max(x, Floats{} - 40) * 1.44269504f - 0.5f, Ints);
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
struct Product {
  const float* a;
  int64_t stride, terms;
  const float *b, *bias;
  float* c;
  int64_t columns;
};

template <int rows, int vectors>
inline void Tile(const Product& p, int64_t row, int64_t column) {
  const int64_t stride = p.stride, columns = p.columns;
  const float *a = p.a + row * stride, *b = p.b + column;
  Floats sum[rows][vectors];
#pragma GCC unroll 4
  for (int v = 0; v < vectors; ++v) {
    const Floats bias = p.bias ? At(p.bias + column + v * kLanes) : Floats{};
#pragma GCC unroll 6
    for (int i = 0; i < rows; ++i) sum[i][v] = bias;
  }
  for (int64_t k = 0, terms = p.terms; k < terms; ++k, b += columns) {
#pragma GCC unroll 6
    for (int i = 0; i < rows; ++i) {
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) sum[i][v] += a[i * stride + k] * At(b + v * kLanes);
    }
  }
  float* c = p.c + row * columns + column;
#pragma GCC unroll 6
  for (int i = 0; i < rows; ++i) {
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) At(c + i * columns + v * kLanes) = sum[i][v];
  }
}

template <int vectors>
inline void Strip(const Product& p, int64_t rows, int64_t column) {
  // Tiles of even height, because a last one of a single row would wait on its loads.
  for (int64_t row = 0, tiles = (rows + kTileRows - 1) / kTileRows; tiles > 0; --tiles) {
    const int height = static_cast<int>(rows - row + tiles - 1) / static_cast<int>(tiles);
    switch (height) {
      case 1: Tile<1, vectors>(p, row, column); break;
      case 2: Tile<2, vectors>(p, row, column); break;
      case 3: Tile<3, vectors>(p, row, column); break;
      case 4: Tile<4, vectors>(p, row, column); break;
      case 5: Tile<5, vectors>(p, row, column); break;
      default: Tile<6, vectors>(p, row, column);
    }
    row += height;
  }
}

__attribute__((noinline)) inline void Multiply(const Product& p, int64_t rows) {
  for (int64_t column = 0; column < p.columns; column += kTileVectors * kLanes) {
    const int64_t vectors = (p.columns - column) / kLanes;
    if (vectors >= kTileVectors) {
      Strip<kTileVectors>(p, rows, column);
    } else if (vectors == 1) {
      Strip<1>(p, rows, column);
    } else if constexpr (kTileVectors > 2) {
      vectors == 2 ? Strip<2>(p, rows, column) : Strip<3>(p, rows, column);
    }
  }
}

inline void Dense(const float* x, int64_t rows, int64_t stride, int64_t inputs, const float* layer,
                  float* out, int64_t outputs) {
  Multiply({x, stride, inputs, layer, layer + inputs * outputs, out, outputs}, rows);
}

// Writes x, [rows, columns] with `stride` floats a row, to out, [columns, Padded(rows)].
inline void Transpose(const float* x, int64_t rows, int64_t columns, int64_t stride, float* out) {
  const int64_t room = Padded(rows);
  std::memset(out, 0, columns * room * sizeof(float));
  for (int64_t i = 0; i < rows; ++i) {
#pragma GCC unroll 8
    for (int64_t j = 0; j < columns; ++j) out[j * room + i] = x[i * stride + j];
  }
}
