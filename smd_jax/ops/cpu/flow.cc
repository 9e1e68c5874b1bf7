// The flow model's forward pass on the CPU, a pair at a time and with no padding. It is called
// from smd_jax/models/flow_kernel.py, not by XLA, so it needs no compiling for each shape.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <thread>
#include <vector>

#include "targets.h"

namespace smd_flow {

// All arrays are dense and row-major. `width`, `hidden` and `relation` are multiples of kPad.
// A layer is a matrix whose last row is its bias.
struct Problem {
  const int64_t* pairs;    // [pair_count, 2], indices of texts
  const int64_t* offsets;  // Text t has the tokens from offsets[t] to offsets[t + 1].
  const int32_t *ids, *words, *kinds;
  const int32_t* rows;  // Each token's row in the next four.
  const float* states;  // [row_count, width]
  float* directions;    // [row_count, width]; these three are written by the first stage
  float* lengths;       // [row_count]
  float* projected;     // [row_count, members * hidden]
  const float* project;    // [width + 1, members * hidden]
  const float* mark;       // [members, kOfToken + 1, hidden]
  const float* convolve;   // [members, layers, 3 * hidden + 1, hidden]
  const float* sharpness;  // [members]
  const float* compare;    // [members, 3 * hidden + kOfToken + 1, relation]
  const float* weigh;      // [members, relation]
  const float* combine;    // [members, 2 * (2 * relation + kOfText) + 1, relation]
  float* similarities;     // [pair_count]
  float* summaries;        // [pair_count, members, relation], the input of the last layer
  int64_t pair_count, row_count, width, members, layers, hidden, relation, symmetric;
  float mover_share, attention_scale;
};

constexpr int64_t kPad = 16;
constexpr int kCompared = 14, kOfToken = kCompared + 5, kOfText = 2 * kCompared + 5;
constexpr int32_t kStartsWord = 1, kNumber = 2, kPunctuation = 4;

inline int64_t Padded(int64_t size) { return (size + kPad - 1) / kPad * kPad; }

// One thread's working memory, reused from pair to pair.
class Arena {
 public:
  void Reset() { next_ = 0; }
  float* Take(int64_t floats) {
    if (next_ == blocks_.size()) blocks_.emplace_back();
    std::vector<Line>& block = blocks_[next_++];
    if (block.size() <= static_cast<size_t>(floats / kPad)) block.resize(floats / kPad + 1);
    return block.data()->floats;
  }

 private:
  struct alignas(64) Line {
    float floats[kPad];
  };
  std::vector<std::vector<Line>> blocks_;
  size_t next_ = 0;
};

#ifdef __x86_64__
SMD_BEGIN_TARGET("avx512f,fma")
namespace avx512 {
constexpr int kLanes = 16, kTileVectors = 4;
#include "flow_algebra.h"
#include "flow_pair.h"
}  // namespace avx512
SMD_END_TARGET

SMD_BEGIN_TARGET("avx2,fma")
namespace avx2 {
constexpr int kLanes = 8, kTileVectors = 2;
#include "flow_algebra.h"
#include "flow_pair.h"
}  // namespace avx2
SMD_END_TARGET
#endif

namespace baseline {
constexpr int kLanes = 4, kTileVectors = 2;
#include "flow_algebra.h"
#include "flow_pair.h"
}  // namespace baseline

using Stage = void (*)(const Problem&, int64_t begin, int64_t end, Arena&);

// Threads claim `share` tasks at a time. Returns false if memory ran out.
bool Spread(Stage stage, const Problem& problem, int64_t tasks, int64_t share, int64_t threads) {
  std::atomic<int64_t> claimed{0};
  std::atomic<bool> failed{false};
  const auto work = [&] {
    try {
      Arena arena;
      for (int64_t begin; (begin = claimed.fetch_add(share)) < tasks;) {
        stage(problem, begin, std::min(begin + share, tasks), arena);
      }
    } catch (const std::exception&) {
      failed = true;
    }
  };
  std::vector<std::thread> others;
  try {
    for (int64_t i = 1; i < threads && i * share < tasks; ++i) others.emplace_back(work);
  } catch (const std::exception&) {  // Fewer threads will do.
  }
  work();
  for (std::thread& thread : others) thread.join();
  return !failed;
}

}  // namespace smd_flow

// Stage 0 prepares the rows, and stage 1 compares the pairs. The CPU must have `instructions`.
extern "C" __attribute__((visibility("default"))) bool smd_flow_stage(
    const smd_flow::Problem* problem, int stage, const char* instructions, int threads) {
  using namespace smd_flow;
  Stage run = stage ? baseline::ComparePairs : baseline::PrepareRows;
#ifdef __x86_64__
  if (!std::strcmp(instructions, "avx512")) run = stage ? avx512::ComparePairs : avx512::PrepareRows;
  if (!std::strcmp(instructions, "avx2")) run = stage ? avx2::ComparePairs : avx2::PrepareRows;
#endif
  return stage ? Spread(run, *problem, problem->pair_count, 8, threads)
               : Spread(run, *problem, problem->row_count, 96, threads);
}
