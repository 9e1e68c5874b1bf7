// The all-pairs mean on the CPU: its arrays, its tasks and their memory.

#pragma once

#include <algorithm>
#include <cstdint>

#include "workers.h"

namespace smd {

// One side of a batch of pairs. All arrays are dense and row-major.
struct Side {
  const float* values;  // [batch, length, width], or [batch, length, depth] with a layer
  const bool* mask;     // [batch, length]
  float* slopes;        // [batch, length, width], written only `with_slopes`
  int64_t length;
};

// The dense layer that turns states into `a` and `b`. Without one, they are given.
struct Layer {
  const float* kernel = nullptr;  // [2 * depth, width]
  const float* bias = nullptr;    // [width]
  int64_t depth = 0;
};

struct Problem {
  Side a, b;
  float* mean;  // [batch, width]
  int64_t width;
  bool with_slopes;
  int64_t sort_from;  // The harmonic mean of two texts' real lengths from which they are sorted
  Layer layer = {};

  bool Sorts(int64_t n, int64_t m) const { return n * m > 0 && 2 * n * m / (n + m) >= sort_from; }
};

struct PullBackSide {
  const bool* mask;     // [pairs, length]
  const float* slopes;  // [pairs, length, width]
  const float* states;  // [pairs, length, depth]
  float* by_states;     // The same; may be `slopes`, if depth == width
  int64_t length;
};

// The gradients by the states and by the layer, from the slopes and the mean's cotangent.
struct PullBack {
  PullBackSide sides[2];
  const float* kernel;     // [2 * depth, width]
  const float* cotangent;  // [pairs, width]
  float *by_kernel, *by_bias;
  int64_t pairs, depth, width;
  // Each side's rows are summed in parts, whose number follows from the shape and not the threads.
  int64_t parts = std::clamp<int64_t>(pairs * (sides[0].length + sides[1].length) / 1024, 1, 16);

  int64_t LayerFloats() const { return (depth + 1) * Stride(width); }
};

constexpr int kMaxRows = 8;
// With only one, the projection would wait on loads: each state that it broadcasts feeds them all.
constexpr int kVectors = 2;

// A task is `kVectors` vectors of channels of one pair. Tasks share nothing, so the result does not
// depend on the number of threads.
inline int64_t TasksPerPair(int64_t width, int lanes) {
  return (width + kVectors * lanes - 1) / (kVectors * lanes);
}

// The layer's columns, then values and a count for each row, rounded up to whole blocks of rows,
// then a key and an index for each row to sort.
inline int64_t ScratchBytes(const Problem& problem) {
  const int64_t rows = problem.a.length + problem.b.length + 2 * kMaxRows;
  const int64_t each = kVectors + 1 + 2 * problem.Sorts(problem.a.length, problem.b.length);
  return ((2 * problem.layer.depth + 2) * kVectors + each * rows) * kAlignment;
}

constexpr int64_t kBlock = 48;  // Rows packed at a time by the backward pass.

inline int64_t ScratchBytes(const PullBack& problem) {
  const int64_t wide = Stride(problem.width), deep = Stride(problem.depth + 1);
  return (problem.width * deep + kBlock * (wide + 2 * deep)) * sizeof(float);
}

}  // namespace smd
