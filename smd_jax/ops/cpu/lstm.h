// The LSTM on the CPU: its arrays, how its texts are shared out, and their memory.

#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "workers.h"

namespace smd {

// Texts that step together, and the most tokens whose products are taken at once. Both keep a
// thread's working set in its L2 cache.
constexpr int kGroup = 16, kChunk = 96;

// All arrays are dense and row-major.
struct LstmLayer {
  const bool* mask;            // [texts, length]
  const float* inputs;         // [texts, length, depth]
  const float* input_kernel;   // [depth, 4 * size]
  const float* hidden_kernel;  // [size, 4 * size]
  int64_t texts, length, depth, size;
  bool reverse;

  // The layer as one matrix has the hidden kernel's rows, the input kernel's, and then the bias.
  int64_t LayerRows() const { return size + depth + 1; }
  int64_t LayerFloats() const { return LayerRows() * Stride(4 * size); }
};

// A token's trace is its four gates, then the cell and hidden states that it met.
constexpr int kTraced = 6;

struct LstmForward : LstmLayer {
  const float* bias;               // [4 * size]
  const float *hidden, *cell;      // [texts, size]
  float* outputs;                  // [texts, length, size]
  float *last_hidden, *last_cell;  // [texts, size]
  float* trace;                    // [texts, length, kTraced * size], or null
};

// `by_x` is the gradient by x, and has its shape.
struct LstmBackward : LstmLayer {
  const float* trace;
  const float *by_outputs, *by_last_hidden, *by_last_cell;
  float *by_inputs, *by_hidden, *by_cell, *by_input_kernel, *by_hidden_kernel, *by_bias;
};

inline int64_t ScratchBytes(const LstmForward& p) {
  const int64_t wide = Stride(4 * p.size);
  return (p.LayerFloats() + (kChunk + kGroup) * wide + 2 * kGroup * p.size) * sizeof(float);
}

inline int64_t ScratchBytes(const LstmBackward& p) {
  const int64_t wide = Stride(4 * p.size), deep = Stride(p.LayerRows());
  return (4 * p.size * deep + kChunk * (wide + 2 * deep) + 2 * kGroup * p.size) * sizeof(float);
}

struct Text {
  int64_t index, tokens;
};

// The longest comes first, so the texts that are still running at any step are a prefix.
struct Texts {
  const Text* first;
  int64_t count;
};

// Cuts the texts into parts with about as many real tokens each. The parts follow from the mask and
// the sizes, so the order of the sums does not depend on the number of threads.
class LstmPlan {
 public:
  LstmPlan(const LstmLayer& layer, int64_t tokens_in_a_part, int64_t most_parts) {
    int64_t total = 0;
    texts_.reserve(layer.texts);
    for (int64_t text = 0; text < layer.texts; ++text) {
      const bool* mask = layer.mask + text * layer.length;
      texts_.push_back({text, std::count(mask, mask + layer.length, true)});
      total += texts_.back().tokens;
    }
    std::stable_sort(texts_.begin(), texts_.end(),
                     [](Text a, Text b) { return a.tokens > b.tokens; });
    int64_t parts = total * layer.LayerFloats() < kWorthAThread ? 1 : 2;
    while (2 * parts <= std::min({total / tokens_in_a_part, layer.texts / 4, most_parts})) {
      parts *= 2;
    }
    if (parts == 2 && layer.texts >= 2 && layer.texts <= 2 * kGroup) {
      DealInTwo();
      return;
    }
    starts_ = {0};
    for (int64_t i = 1, before = texts_[0].tokens; i < layer.texts; before += texts_[i++].tokens) {
      const int64_t cuts = starts_.size(), middle = before + texts_[i].tokens / 2;
      if (cuts < parts && texts_[i].tokens > 0 && middle * parts >= cuts * total) {
        starts_.push_back(i);
      }
    }
    starts_.push_back(layer.texts);
  }

  int64_t parts() const { return starts_.size() - 1; }
  Texts Part(int64_t i) const { return {&texts_[starts_[i]], starts_[i + 1] - starts_[i]}; }

 private:
  // A cut between two of a few texts would leave one thread with more to do. Dealt out as a, b, b,
  // a, the halves have about the same texts and tokens.
  void DealInTwo() {
    std::vector<Text> second;
    int64_t kept = 0;
    for (size_t i = 0; i < texts_.size(); ++i) {
      if ((i + 1) & 2) {
        second.push_back(texts_[i]);
      } else {
        texts_[kept++] = texts_[i];
      }
    }
    std::copy(second.begin(), second.end(), texts_.begin() + kept);
    starts_ = {0, kept, static_cast<int64_t>(texts_.size())};
  }

  static constexpr int64_t kWorthAThread = 1 << 21;  // Multiply-adds: some 40 microseconds.
  std::vector<Text> texts_;
  std::vector<int64_t> starts_;
};

}  // namespace smd
