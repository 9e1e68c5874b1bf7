// The backward pass of one side's projection, in portable vector types. Included after
// all_pairs_vector.h, once for each instruction set.
//
// With g = slope * cotangent for each real row, the states' gradient is g Kᵀ and the kernel's is
// statesᵀ g. Real rows are packed a block at a time, so both products run from the cache.

// c[i] (+)= Σ_k a[i * by_row + k * by_term] * b[k], for kRows rows and `vectors` vectors.
template <int vectors>
inline void Tile(const float* a, int64_t by_row, int64_t by_term, int64_t terms, const Floats* b,
                 Floats* c, int64_t stride, bool add) {
  Floats sum[kRows][vectors];
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 3
    for (int v = 0; v < vectors; ++v) sum[i][v] = Floats{};
  }
  for (int64_t k = 0; k < terms; ++k) {
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 3
      for (int v = 0; v < vectors; ++v) {
        sum[i][v] += a[i * by_row + k * by_term] * b[k * stride + v];
      }
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 3
    for (int v = 0; v < vectors; ++v) {
      c[i * stride + v] = add ? c[i * stride + v] + sum[i][v] : sum[i][v];
    }
  }
}

// The same for any number of rows, rounded up to kRows. Rows of b and c have `columns` floats.
inline void Multiply(const float* a, int64_t rows, int64_t by_row, int64_t by_term, int64_t terms,
                     const float* b, float* c, int64_t columns, bool add) {
  const int64_t stride = columns / kLanes;
  for (int64_t v = 0, taken; v < stride; v += taken) {
    // Three vectors fill the registers. Four go as two and two, since one alone waits on loads.
    taken = stride - v == 4 ? 2 : stride - v < 3 ? stride - v : 3;
    const auto tile = taken == 3 ? Tile<3> : taken == 2 ? Tile<2> : Tile<1>;
    for (int64_t i = 0; i < rows; i += kRows) {
      tile(a + i * by_row, by_row, by_term, terms, reinterpret_cast<const Floats*>(b) + v,
           reinterpret_cast<Floats*>(c) + i * stride + v, stride, add);
    }
  }
}

inline void PullBackPart(const PullBack& problem, int64_t part, void* memory) {
  const int64_t depth = problem.depth, width = problem.width;
  const int64_t wide = Padded(width), deep = Padded(depth + 1);
  std::memset(memory, 0, ScratchBytes(problem));
  float* const kernel = static_cast<float*>(memory);  // [width, deep]
  float* const layer = kernel + width * deep;         // [deep, wide]
  float* const g = layer + deep * wide;               // [kBlock, wide]
  float* const states = g + kBlock * wide;            // [kBlock, deep]
  float* const pulled = states + kBlock * deep;       // [kBlock, deep]
  for (int64_t r = 0; r < width; ++r) {
    std::memcpy(kernel + r * deep, problem.transposed_kernel + r * depth, depth * sizeof(float));
  }

  const int64_t end = problem.rows * (part + 1) / problem.parts;
  for (int64_t row = problem.rows * part / problem.parts; row < end;) {
    int64_t real[kBlock], size = 0;
    for (; row < end && size < kBlock; ++row) {
      if (!problem.mask[row]) {
        std::memset(problem.states_gradient + row * depth, 0, depth * sizeof(float));
        continue;
      }
      const float* __restrict slope = problem.slopes + row * width;
      const float* __restrict cotangent = problem.cotangent + row / problem.length * width;
      float* __restrict product = g + size * wide;
      for (int64_t r = 0; r < width; ++r) product[r] = slope[r] * cotangent[r];
      std::memcpy(states + size * deep, problem.states + row * depth, depth * sizeof(float));
      states[size * deep + depth] = 1;  // The bias is one more row of the kernel.
      real[size++] = row;
    }
    Multiply(g, size, wide, 1, width, kernel, pulled, deep, false);
    Multiply(states, depth + 1, 1, deep, size, g, layer, wide, true);
    for (int64_t i = 0; i < size; ++i) {
      std::memcpy(problem.states_gradient + real[i] * depth, pulled + i * deep,
                  depth * sizeof(float));
    }
  }
  for (int64_t d = 0; d <= depth; ++d) {
    std::memcpy(problem.layer_gradients + (part * (depth + 1) + d) * width, layer + d * wide,
                width * sizeof(float));
  }
}
