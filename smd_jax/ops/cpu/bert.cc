// A BERT encoder's forward pass on the CPU, in float32 or with products of bytes. It takes texts
// end to end, with no padding, and is called from models/encoders/bert_kernel.py.

#include <cmath>

#include "amx.h"
#include "targets.h"
#include "workers.h"

namespace smd {

// How a dense layer multiplies. Bytes go four to a lane: in two pairs, whose sums must fit in 16
// bits, or by one VNNI instruction. AMX gives the same sums as VNNI, a whole tile at a time.
enum Arithmetic { kFloats, kBytePairs, kByteQuads, kByteTiles };

// A dense layer, whose outputs are padded to a multiple of kWidestPanel. A panel is three vectors.
struct Layer {
  const float* panels;  // [outputs / panel, terms, panel]. A term is a float, or four bytes.
  const float* bias;
  const float *scales, *sums;  // For bytes: each output's step, and the sum of its weights.
  int64_t inputs, outputs;     // `inputs` is a multiple of 16.
};

struct BertLayer {
  Layer attend, mix, widen, narrow;  // `attend` gives all the queries, then the keys and values.
  const float *mix_norm, *norm;      // A scale, then a bias, each padded to a multiple of 16.
};

struct BertProblem {
  const int64_t* offsets;  // Text t has the tokens from offsets[t] to offsets[t + 1].
  const int32_t *ids, *types;
  const float* table;  // [ids, width]
  // Null if the table's rows are already the states of a lower layer.
  const float *positions, *type_vectors, *norm;
  const float* distances;  // Null, or [heads, 2 * reach]: a bias, by reach + query - key.
  const BertLayer* layers;
  float* states;  // The result: [tokens, width] or, if `first_only`, [texts, width].
  int64_t texts, layer_count, width, heads, head_size, reach, arithmetic, first_only;
  float epsilon;
};

// Some texts that go through the layers together, and their working memory.
struct Block {
  int64_t first, last, rows;
  float *x, *y, *wide;  // `wide` holds the queries, keys and values, and later the inner states.
  int64_t stride, wide_stride;
};

constexpr int64_t kBlockTokens = 256;  // Enough to pay for reading the weights once.
constexpr int64_t kRowsAtOnce = 320, kTermsAtOnce = 384;  // A product's inputs stay in the cache.
constexpr int64_t kStagesOfLayer = 7, kSpareRows = 8, kWidestPanel = 48, kMostParts = 8;

#define SMD_KERNELS "bert_vector.h"
#include "each_target.h"

namespace {

struct Sizes {
  int64_t stride, wide_stride, own_floats;

  explicit Sizes(const BertProblem& p) {
    int64_t narrow = p.width, wide = 0, longest = 0;
    if (p.layer_count > 0) {
      const BertLayer& layer = p.layers[0];
      narrow = std::max(layer.mix.inputs, layer.mix.outputs);
      wide = std::max({layer.attend.outputs, layer.widen.outputs, layer.narrow.inputs});
    }
    for (int64_t t = 0; t < p.texts; ++t) {
      longest = std::max(longest, p.offsets[t + 1] - p.offsets[t]);
    }
    stride = Stride(narrow + 16), wide_stride = Stride(wide);
    const int64_t bytes = (kRowsAtOnce + kSpareRows) * (Stride(wide / 4) + 2);
    own_floats = Stride(std::max(bytes, (longest + p.head_size) * kWidestPanel));
  }

  int64_t BlockFloats(int64_t rows) const {
    return (rows + kSpareRows) * (2 * stride + wide_stride);
  }

  Block At(const BertProblem& p, int64_t first, int64_t last, float* memory) const {
    const int64_t rows = p.offsets[last] - p.offsets[first], size = (rows + kSpareRows) * stride;
    // The last tile of a product reads a few rows past the end.
    std::memset(memory, 0, BlockFloats(rows) * sizeof(float));
    return {first, last, rows, memory, memory + size, memory + 2 * size, stride, wide_stride};
  }
};

// The first text of each block, and the end. The blocks come out even among the threads.
std::vector<int64_t> Cuts(const BertProblem& p, int64_t threads) {
  const int64_t tokens = p.offsets[p.texts], round = threads * kBlockTokens;
  const int64_t count = (tokens + round - 1) / round * threads;
  std::vector<int64_t> cuts = {0};
  for (int64_t t = 1; t < p.texts; ++t) {
    const auto block = [&](int64_t i) {
      return (p.offsets[i] + p.offsets[i + 1]) * count / (2 * tokens);
    };
    if (block(t) != block(t - 1)) cuts.push_back(t);
  }
  cuts.push_back(p.texts);
  return cuts;
}

bool Encode(const BertProblem& p, int target, int64_t threads) {
  const int64_t tokens = p.offsets[p.texts], stages = 2 + kStagesOfLayer * p.layer_count;
  if (tokens == 0) return true;
  const auto run_stage = SMD_PICK(target, RunStage);
  const Sizes sizes(p);
  const std::vector<int64_t> cuts = Cuts(p, threads);
  const int64_t blocks = cuts.size() - 1;

  if (blocks >= std::min(3 * threads, kMostParts) || threads == 1) {  // Each thread takes whole blocks.
    int64_t rows = 0;
    for (int64_t i = 0; i < blocks; ++i) {
      rows = std::max(rows, p.offsets[cuts[i + 1]] - p.offsets[cuts[i]]);
    }
    Threads pool{threads};
    const int64_t floats = sizes.own_floats + sizes.BlockFloats(rows);
    return Spread(pool, blocks, 1, floats * sizeof(float), [&](int64_t i, int64_t, void* memory) {
      float* const own = static_cast<float*>(memory);
      const Block block = sizes.At(p, cuts[i], cuts[i + 1], own + sizes.own_floats);
      for (int64_t stage = 0; stage < stages; ++stage) run_stage(p, block, stage, 0, 1, own);
    });
  }

  // There are few texts, so the threads share each stage.
  Arena arena;
  const Block block = sizes.At(p, 0, p.texts, arena.Take(sizes.BlockFloats(tokens)));
  const int64_t parts = std::min(threads, kMostParts);
  std::atomic<int64_t> done{0};
  const auto run = [&](int64_t task, int64_t, void* own) {
    // Tasks are claimed in order, so the ones waited for are already running.
    while (done.load() < task / parts * parts) std::this_thread::yield();
    run_stage(p, block, task / parts, task % parts, parts, static_cast<float*>(own));
    done.fetch_add(1);
  };
  Threads pool{parts};
  return Spread(pool, stages * parts, 1, sizes.own_floats * sizeof(float), run);
}

}  // namespace
}  // namespace smd

// The CPU must have `instructions`, and the problem's arithmetic. Returns false if memory ran out.
extern "C" __attribute__((visibility("default"))) bool smd_bert(const smd::BertProblem* problem,
                                                                const char* instructions,
                                                                int threads) try {
  return smd::Encode(*problem, smd::FindTarget(instructions), threads);
} catch (const std::exception&) {
  return false;
}

// The best way to multiply bytes with these instructions on this CPU, or kFloats if there is none.
extern "C" __attribute__((visibility("default"))) int smd_byte_arithmetic(
    const char* instructions) {
#ifdef __x86_64__
  const int target = smd::FindTarget(instructions);
  if (target == 0 && smd::amx::Available()) return smd::kByteTiles;
  if (target == 0 && __builtin_cpu_supports("avx512vnni")) return smd::kByteQuads;
  if (target == 0 && __builtin_cpu_supports("avx512bw")) return smd::kBytePairs;
#ifdef SMD_NEW_INSTRUCTIONS
  if (target == 1 && smd::HasFeature(1, 0, 4)) return smd::kByteQuads;  // AVX-VNNI
#endif
  if (target == 1) return smd::kBytePairs;
#endif
  return smd::kFloats;
}
