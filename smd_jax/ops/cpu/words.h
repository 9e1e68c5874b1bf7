// The pretrained model on the CPU: its arrays and its sizes.

#pragma once

#include "pairs.h"

namespace smd {

// As in text/ and in models/word_features.py.
constexpr int64_t kSpelling = 64, kTraits = 6, kMatches = 16, kOfText = kMatches + 3;
constexpr int kLengthShift = 8, kLongestRun = 5;
constexpr float kSharpness = 20;

// All arrays are dense and row-major. `width`, `hidden`, `relation` and `values` are multiples of
// kPad. A layer is a matrix whose last row is its bias.
struct WordProblem {
  const int64_t* pairs;    // [pair_count, 2], indices of texts
  const int64_t* offsets;  // Text t has the tokens from offsets[t] to offsets[t + 1].
  const int32_t *ids, *words, *kinds;  // An id is a row of the next three.
  const float* states;                 // [row_count, size + kSpelling + kTraits]
  float* records;    // [row_count, width + kPad]: direction, traits, log of the length, length
  float* projected;  // [row_count, hidden]; the first stage writes these two
  const uint32_t* powers;  // Of the base of `words`.
  const float* project;    // [width + kTraits + 2, hidden], with the bias of `mark`
  const float* mark;       // [kMatches, hidden]
  const float *before, *after;  // [layers, 3 * hidden + 1, hidden]
  const float* sharpness;       // Of the likeness, the support and the states' product.
  const float* compare;         // [3 * hidden + 3, hidden]
  const float* weigh;           // [2, hidden]
  const float* combine;         // [2 * (2 * hidden + kOfText) + 1, relation]
  const float* last;            // [relation + 3, values]
  float* raw;                   // [pair_count, 2, values]
  int64_t pair_count, row_count, size, width, layers, hidden, relation, values;

  int64_t ConvolutionFloats() const { return (3 * hidden + 1) * hidden; }
  int64_t SeenWidth() const { return 3 * hidden + kPad; }
  int64_t SummaryWidth() const { return 2 * hidden + kOfText; }
};

}  // namespace smd
