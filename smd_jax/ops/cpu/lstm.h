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
  // [texts, length], or null. Tokens with one id have one input, which is then multiplied only
  // once in a part. Their gradients are right only as a sum.
  const int32_t* ids;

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

inline int64_t ScratchBytes(const LstmForward& p, int64_t words) {
  const int64_t wide = Stride(4 * p.size);
  return (p.LayerFloats() + (kChunk + kGroup + words) * wide + 2 * kGroup * p.size) * sizeof(float);
}

inline int64_t ScratchBytes(const LstmBackward& p, int64_t words) {
  const int64_t wide = Stride(4 * p.size), deep = Stride(p.LayerRows());
  const int64_t rows = (kChunk + words) * wide + 2 * kChunk * deep;
  return (4 * p.size * deep + rows + 2 * kGroup * p.size) * sizeof(float);
}

struct Text {
  int64_t index, tokens;
};

// The longest comes first, so the texts that are still running at any step are a prefix.
struct Texts {
  const Text* first;
  int64_t count;
};

// The distinct ids of a part, if the layer has ids.
struct LstmWords {
  const int64_t* tokens;  // [count]: one token of each, as an index into the mask
  int64_t count;
  const int32_t* of_token;  // [texts, length]: each real token's place among them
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
    // The two texts of a pair have many words in common, so with ids they stay together.
    const int64_t together = layer.ids && layer.texts >= 4 && layer.texts % 2 == 0 ? 2 : 1;
    const std::vector<Text> given = texts_;
    const auto tokens = [&](Text a) { return a.tokens + given[a.index ^ (together - 1)].tokens; };
    std::stable_sort(texts_.begin(), texts_.end(),
                     [&](Text a, Text b) { return tokens(a) > tokens(b); });
    int64_t parts = total * layer.LayerFloats() < kWorthAThread ? 1 : 2;
    while (2 * parts <= std::min({total / tokens_in_a_part, layer.texts / 4, most_parts})) {
      parts *= 2;
    }
    if (parts == 2 && layer.texts >= 2 && layer.texts <= 2 * kGroup) {
      DealInTwo(together);
    } else {
      Cut(parts, total, together);
    }
    if (layer.ids) FindWords(layer, total);
  }

  int64_t parts() const { return starts_.size() - 1; }
  int64_t most_words() const { return most_words_; }
  Texts Part(int64_t i) const { return {&texts_[starts_[i]], starts_[i + 1] - starts_[i]}; }
  LstmWords Words(int64_t i) const {
    if (word_starts_.empty()) return {};
    return {words_.data() + word_starts_[i], word_starts_[i + 1] - word_starts_[i], places_.data()};
  }

 private:
  void Cut(int64_t parts, int64_t total, int64_t together) {
    const int64_t texts = texts_.size();
    starts_ = {0};
    for (int64_t i = 1, before = texts_[0].tokens; i < texts; before += texts_[i++].tokens) {
      const int64_t cuts = starts_.size(), middle = before + texts_[i].tokens / 2;
      const bool due = cuts < parts && middle * parts >= cuts * total;
      if (due && texts_[i].tokens > 0 && i % together == 0) starts_.push_back(i);
    }
    starts_.push_back(texts);
  }

  // A cut between two of a few texts would leave one thread with more to do. Dealt out as a, b, b,
  // a, the halves have about the same texts and tokens.
  void DealInTwo(int64_t together) {
    std::vector<Text> second;
    int64_t kept = 0;
    for (size_t i = 0; i < texts_.size(); ++i) {
      if ((i / together + 1) & 2) {
        second.push_back(texts_[i]);
      } else {
        texts_[kept++] = texts_[i];
      }
    }
    std::copy(second.begin(), second.end(), texts_.begin() + kept);
    starts_ = {0, kept, static_cast<int64_t>(texts_.size())};
  }

  // Sorts each part's texts by their own lengths, and numbers its distinct ids.
  void FindWords(const LstmLayer& layer, int64_t total) {
    uint64_t size = 1;
    while (size <= 2 * total) size *= 2;
    std::vector<int64_t> seen(size, -1);  // A hash table. The words of earlier parts count as gaps.
    places_.resize(layer.texts * layer.length);
    word_starts_ = {0};
    for (int64_t part = 0; part < parts(); ++part) {
      const auto first = texts_.begin() + starts_[part], last = texts_.begin() + starts_[part + 1];
      std::stable_sort(first, last, [](Text a, Text b) { return a.tokens > b.tokens; });
      const int64_t start = word_starts_.back();
      for (auto text = first; text != last; ++text) {
        for (int64_t i = text->index * layer.length, end = i + layer.length; i < end; ++i) {
          if (!layer.mask[i]) continue;
          uint64_t at = (layer.ids[i] * 0x9E3779B97F4A7C15u >> 32) & (size - 1);
          while (seen[at] >= start && layer.ids[words_[seen[at]]] != layer.ids[i]) {
            at = (at + 1) & (size - 1);
          }
          if (seen[at] < start) seen[at] = words_.size(), words_.push_back(i);
          places_[i] = seen[at] - start;
        }
      }
      word_starts_.push_back(words_.size());
      most_words_ = std::max(most_words_, word_starts_.back() - start);
    }
  }

  static constexpr int64_t kWorthAThread = 1 << 21;  // Multiply-adds: some 40 microseconds.
  std::vector<Text> texts_;
  std::vector<int64_t> starts_, word_starts_, words_;
  std::vector<int32_t> places_;
  int64_t most_words_ = 0;
};

}  // namespace smd
