// The backward pass of the relation's projection. Compiled for each instruction set.
//
// With g = slope * cotangent for each real row, the states' gradient is g Kᵀ and the kernel's is
// statesᵀ g. Real rows are packed a block at a time, so both products run from the cache.

// Writes this part's gradient of its side's half of the layer to `by_layer`, [depth + 1, wide].
inline void PullBackPart(const PullBack& p, int64_t part, float* by_layer, void* memory) {
  const int64_t depth = p.depth, width = p.width, wide = Stride(width), deep = Stride(depth + 1);
  const PullBackSide& side = p.sides[part / p.parts];
  const float* const half = p.kernel + part / p.parts * depth * width;
  float* const kernel = static_cast<float*>(memory);  // [width, deep]
  float* const g = kernel + width * deep;             // [kBlock, wide]
  float* const states = g + kBlock * wide;            // [kBlock, deep]
  float* const pulled = states + kBlock * deep;       // [kBlock, deep]
  Transpose([&](int64_t d) { return half + d * width; }, depth, width, kernel, deep);
  float *g_rows[kBlock], *pulled_rows[kBlock];
  for (int i = 0; i < kBlock; ++i) g_rows[i] = g + i * wide, pulled_rows[i] = pulled + i * deep;

  const int64_t rows = p.pairs * side.length, first = rows * (part % p.parts) / p.parts;
  const int64_t end = rows * (part % p.parts + 1) / p.parts;
  bool started = false;
  for (int64_t row = first; row < end || !started; started = true) {
    int64_t real[kBlock], size = 0;
    for (; row < end && size < kBlock; ++row) {
      if (!side.mask[row]) continue;
      const float* const slope = side.slopes + row * width;
      const float* const cotangent = p.cotangent + row / side.length * width;
      for (int64_t r = 0; r < width; r += kLanes) {
        const Channels at(r, width);
        at.Overwrite(at.Load(slope) * at.Load(cotangent), g_rows[size]);
      }
      CopyFloats(side.states + row * depth, depth, states + size * deep);
      states[size * deep + depth] = 1;  // The bias is one more row of the kernel.
      real[size++] = row;
    }
    Multiply({g_rows, size, 1, width, kernel, deep, nullptr, pulled_rows}, 0, depth);
    for (int i = 0; i < size; ++i)
      CopyFloats(pulled_rows[i], depth, side.by_states + real[i] * depth);
    AddOuterProducts(states, depth + 1, deep, g, width, wide, size, by_layer, started);
  }
  ClearPadding(side.mask + first, end - first, side.by_states + first * depth, depth);
}

// Adds up the parts' gradients of the layer, in the `part`-th share of its rows.
inline void SumPullBackParts(const PullBack& p, const float* layers, int64_t part) {
  const int64_t side = part / p.parts, share = part % p.parts, floats = p.LayerFloats();
  const auto sum = [&](int64_t row, float* out) {
    SumRows(layers + side * p.parts * floats + row * Stride(p.width), p.parts, floats, p.width,
            out);
  };
  for (int64_t d = p.depth * share / p.parts; d < p.depth * (share + 1) / p.parts; ++d) {
    sum(d, p.by_kernel + (side * p.depth + d) * p.width);
  }
  if (part == 0) sum(p.depth, p.by_bias);
}
