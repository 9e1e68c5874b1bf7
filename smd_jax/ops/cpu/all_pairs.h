// The all-pairs mean on the CPU: its arrays, its tasks and their memory.

#ifndef SMD_ALL_PAIRS_H_
#define SMD_ALL_PAIRS_H_

#include <cstdint>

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
  Layer layer = {};
};

// The gradients of one side's states and of the layer, from its slopes and the mean's cotangent.
struct PullBack {
  const bool* mask;                // [rows], of texts of `length` rows
  const float* slopes;             // [rows, width]
  const float* states;             // [rows, depth]
  const float* transposed_kernel;  // [width, depth]
  const float* cotangent;          // [rows / length, width]
  float* states_gradient;          // [rows, depth]; may be `slopes`, if depth == width
  float* layer_gradients;          // [parts, depth + 1, width]: each part's sums, the bias's last
  int64_t rows, length, depth, width, parts;
};

constexpr int64_t kAlignment = 64;
constexpr int kMaxRows = 8;
// With only one, the projection would wait on loads: each state that it broadcasts feeds them all.
constexpr int kVectors = 2;

// A task is `kVectors` vectors of channels of one pair. Tasks share nothing, so the result does not
// depend on the number of threads.
inline int64_t TasksPerPair(int64_t width, int lanes) {
  return (width + kVectors * lanes - 1) / (kVectors * lanes);
}

// The layer's columns, then values and a count for each row, rounded up to whole blocks of rows.
inline int64_t ScratchBytes(const Problem& problem) {
  const int64_t rows = problem.a.length + problem.b.length + 2 * kMaxRows;
  return ((2 * problem.layer.depth + 2) * kVectors + (kVectors + 1) * rows) * kAlignment;
}

constexpr int64_t kBlock = 48;  // Rows packed at a time by the backward pass.

inline int64_t Padded(int64_t floats) { return (floats + 15) / 16 * 16; }

inline int64_t ScratchBytes(const PullBack& problem) {
  const int64_t wide = Padded(problem.width), deep = Padded(problem.depth + 1);
  return ((problem.width + wide) * deep + kBlock * (wide + 2 * deep)) * sizeof(float);
}

}  // namespace smd

#endif  // SMD_ALL_PAIRS_H_
