// The encoder's dense layers, on floats or on bytes. Part of bert_vector.h.

constexpr int64_t kPanel = 3 * kLanes;

// x Φ(x), with the error function of Abramowitz and Stegun's formula 7.1.28, good to 3e-7.
inline Floats Gelu(Floats x) {
  const Floats size = Max(x, -x), z = Min(size * 0.70710678f, Floats{} + 6);
  Floats p = (z * 4.30638e-5f + 2.765672e-4f) * z + 1.520143e-4f;
  p = (((p * z + 9.2705272e-3f) * z + 4.22820123e-2f) * z + 7.05230784e-2f) * z + 1;
  p *= p, p *= p, p *= p, p *= p;
  return 0.5f * (x + size - size / p);
}

// Adds to each lane the products of its four unsigned bytes of `a` and its four signed ones at `b`.
// Assembly, since the instruction sets that we compile for include neither VNNI nor AVX-512BW.
template <int arithmetic>
inline void AddByteProducts(Counts& sum, Counts a, const Counts& b) {
#ifdef __x86_64__
  if constexpr (kLanes == 16 && arithmetic == kBytePairs) {
    Counts pairs;
    asm("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
        : "+v"(sum), "=&v"(pairs)
        : "v"(a), "v"(b), "v"(Counts{} + 0x10001));
  } else if constexpr (kLanes == 16) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  } else if constexpr (kLanes == 8 && arithmetic == kBytePairs) {
    Counts pairs;
    asm("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
        : "+x"(sum), "=&x"(pairs)
        : "x"(a), "m"(b), "x"(Counts{} + 0x10001));
  } else if constexpr (kLanes == 8) {
#ifdef SMD_NEW_INSTRUCTIONS
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#endif
  }
#endif
}

// kRows rows of inputs, against some of the terms of one panel.
struct Tile {
  const float *a, *b;
  int64_t stride, terms;
  const char* ahead;  // Weights that are needed next. A line of them is fetched every four terms.
  const Counts* sums;  // With AMX, the products are already here.
};

template <int arithmetic, typename Sum>
inline void AddTerms(const Tile& tile, Sum (&sum)[kRows][3]) {
  const float *a[kRows], *b = tile.b;
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) a[i] = tile.a + i * tile.stride;
  for (int64_t k = 0; k != tile.terms; k += 4) {
    KeepIndex(k);
    __builtin_prefetch(tile.ahead + 16 * k, 0, 2);
#pragma GCC unroll 4
    for (int j = 0; j < 4; ++j, b += kPanel) {
      const Sum* terms = reinterpret_cast<const Sum*>(b);
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) {
        int32_t bytes;
        std::memcpy(&bytes, a[i] + k + j, sizeof bytes);
#pragma GCC unroll 3
        for (int v = 0; v < 3; ++v) {
          if constexpr (arithmetic == kFloats) {
            sum[i][v] += a[i][k + j] * terms[v];
          } else {
            AddByteProducts<arithmetic>(sum[i][v], Counts{} + bytes, terms[v]);
          }
        }
      }
    }
  }
}

// A row of inputs is about `low + step * byte`.
struct Range {
  float low, step;
};

// Each row has its own range, so a text's states do not depend on the texts beside it.
inline Range Quantise(const float* x, int64_t size, float* out) {
  typedef uint8_t Bytes __attribute__((vector_size(kLanes), may_alias));
  Floats low = {}, high = {};
  for (int64_t i = 0; i < size; i += kLanes) {
    const Floats value = At(x + i);
    low = Min(low, value), high = Max(high, value);
  }
  const float least = -Fold<true>(-low), step = std::max(Fold<true>(high) - least, 1e-20f) / 255;
  const float scale = 1 / step, shift = 0.5f - least * scale;
  for (int64_t i = 0; i < size; i += kLanes) {
    const Counts whole = __builtin_convertvector(At(x + i) * scale + shift, Counts);
    reinterpret_cast<Bytes*>(out)[i / kLanes] = __builtin_convertvector(whole, Bytes);
  }
  return {least, step};
}

// out (+)= the tile's products. `first` says that its terms are the layer's first.
template <int arithmetic>
inline void FinishTile(const Tile& tile, const Layer& layer, int64_t column, const Range* ranges,
                       bool first, float* out, int64_t stride) {
  std::conditional_t<arithmetic == kFloats, Floats, Counts> sum[kRows][3] = {};
  if constexpr (arithmetic == kByteTiles) {
    for (int64_t k = 0; k < tile.terms; k += 4) __builtin_prefetch(tile.ahead + 16 * k, 0, 2);
#pragma GCC unroll 24
    for (int i = 0; i < 3 * kRows; ++i) sum[i / 3][i % 3] = tile.sums[i];
  } else {
    AddTerms<arithmetic>(tile, sum);
  }
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 3
    for (int v = 0; v < 3; ++v) {
      const int64_t c = column + v * kLanes;
      Floats total = Get(first ? layer.bias + c : out + i * stride + c);
      if constexpr (arithmetic == kFloats) {
        total += sum[i][v];
      } else {
        total += ToFloats(sum[i][v]) * At(layer.scales + c) * ranges[i].step;
        total += At(layer.sums + c) * (first ? ranges[i].low : 0);
      }
      Put(total, out + i * stride + c);
    }
  }
}

// A dense layer's inputs and outputs, of which a thread computes the columns [first, last).
struct Rows {
  const float* x;
  float* out;
  int64_t count, stride, out_stride, first, last;
  bool gelu;
};

template <int arithmetic>
void DenseRows(const Layer& layer, Rows rows, float* own) {
  const int64_t terms = arithmetic == kFloats ? layer.inputs : layer.inputs / 4;
  const int64_t tiles = (rows.count + kRows - 1) / kRows;
  Range ranges[kRowsAtOnce + kSpareRows];
  Counts sums[2][3 * kRows];  // AMX takes two of our tiles at once.
  if constexpr (arithmetic != kFloats) {
    for (int64_t r = 0; r < tiles * kRows; ++r) {
      const float* x = rows.x + r * rows.stride;
      ranges[r] = Quantise(x, layer.inputs, own + r * Stride(terms));
    }
    rows.x = own, rows.stride = Stride(terms);
  }
  for (int64_t k = 0; k < terms; k += kTermsAtOnce) {
    const int64_t some = std::min(kTermsAtOnce, terms - k);
    for (int64_t column = rows.first; column < rows.last; column += kPanel) {
      const float* b = layer.panels + column * terms + k * kPanel;
      const bool wraps = column + kPanel == rows.last;
      const float* next =
          wraps ? b - (column - rows.first) * terms + some * kPanel : b + kPanel * terms;
      for (int64_t t = 0; t < tiles; ++t) {
        const float* ahead = next + std::min<int64_t>(t, kPanel / 4 - 1) * some * 4;
        const Tile tile{rows.x + t * kRows * rows.stride + k, b, rows.stride, some,
                        reinterpret_cast<const char*>(ahead), sums[t % 2]};
#ifdef SMD_AMX
        if (arithmetic == kByteTiles && t % 2 == 0) amx::Multiply(tile.a, tile.stride, b, some, sums);
#endif
        float* const out = rows.out + t * kRows * rows.out_stride;
        FinishTile<arithmetic>(tile, layer, column, ranges + t * kRows, k == 0, out, rows.out_stride);
        if (!rows.gelu || k + some < terms) continue;
#pragma GCC unroll 8
        for (int i = 0; i < 3 * kRows; ++i) {
          float* const at = out + i / 3 * rows.out_stride + column + i % 3 * kLanes;
          Put(Gelu(Get(at)), at);
        }
      }
    }
  }
}

// One of `parts` shares of a dense layer's outputs.
inline void Dense(int64_t arithmetic, const Layer& layer, Rows all, int64_t part, int64_t parts,
                  float* own) {
  const int64_t panels = layer.outputs / kPanel, runs = (all.count + kRowsAtOnce - 1) / kRowsAtOnce;
  const int64_t size = ((all.count + runs - 1) / runs + kRows - 1) / kRows * kRows;
  all.first = panels * part / parts * kPanel, all.last = panels * (part + 1) / parts * kPanel;
  if (arithmetic == kByteTiles && layer.inputs / 4 % amx::kTerms) arithmetic = kByteQuads;
  for (int64_t row = 0; row < all.count && all.first < all.last; row += size) {
    Rows rows = all;
    rows.x += row * all.stride, rows.out += row * all.out_stride;
    rows.count = std::min(size, all.count - row);
    if (arithmetic == kFloats) DenseRows<kFloats>(layer, rows, own);
    if constexpr (kLanes >= 8) {
      if (arithmetic == kBytePairs) DenseRows<kBytePairs>(layer, rows, own);
      if (arithmetic == kByteQuads) DenseRows<kByteQuads>(layer, rows, own);
    }
#ifdef SMD_AMX
    if constexpr (kPanel == amx::kColumns && 2 * kRows == amx::kRows) {
      if (arithmetic == kByteTiles) amx::Begin(), DenseRows<kByteTiles>(layer, rows, own), amx::End();
    }
#endif
  }
}
