// Compiles the kernels once for each instruction set. Nothing here knows of XLA.

#ifndef SMD_KERNELS_H_
#define SMD_KERNELS_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <limits>
#include <utility>

#include "all_pairs.h"
#include "lstm.h"
#include "targets.h"

namespace smd {

// `scratch` holds the problem's `ScratchBytes`, aligned to `kAlignment`.
struct Functions {
  int lanes;
  void (*run)(const Problem& problem, int64_t begin, int64_t end, void* scratch);
  void (*pull_back)(const PullBack& problem, int64_t part, float* layer, void* scratch);
  void (*pull_back_sum)(const PullBack& problem, const float* layers, int64_t part);
  void (*lstm)(const LstmForward& problem, Texts texts, void* scratch);
  void (*lstm_pull_back)(const LstmBackward& problem, Texts texts, float* layer, void* scratch);
  void (*lstm_sum)(const LstmBackward& problem, const float* layers, int64_t parts, int64_t part);
};

struct Kernel : Functions {
  const char* name;
  bool (*supported)();
};

#ifdef __x86_64__
SMD_BEGIN_TARGET("avx512f")
namespace avx512 {
constexpr int kLanes = 16, kRows = 8;
#include "vector_kernels.h"
}  // namespace avx512
SMD_END_TARGET

SMD_BEGIN_TARGET("avx2,fma")
namespace avx2 {
constexpr int kLanes = 8, kRows = 4;
#include "vector_kernels.h"
}  // namespace avx2
SMD_END_TARGET
#endif

namespace baseline {
#ifdef __aarch64__
constexpr const char* kName = "neon";
constexpr int kLanes = 4, kRows = 8;
#else
constexpr const char* kName = "baseline";
constexpr int kLanes = 4, kRows = 4;
#endif
#include "vector_kernels.h"
}  // namespace baseline

// The best comes first.
inline const Kernel kKernels[] = {
#ifdef __x86_64__
    {avx512::kFunctions, "avx512", [] { return __builtin_cpu_supports("avx512f") != 0; }},
    {avx2::kFunctions, "avx2",
     [] { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }},
#endif
    {baseline::kFunctions, baseline::kName, [] { return true; }},
};

}  // namespace smd

#endif  // SMD_KERNELS_H_
