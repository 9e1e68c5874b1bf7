// The all-pairs mean on the CPU, compiled once for each instruction set. Nothing here knows of XLA.

#ifndef SMD_ALL_PAIRS_H_
#define SMD_ALL_PAIRS_H_

#include <cstdint>
#include <cstring>
#include <limits>

namespace smd {

// One side of a batch of pairs. All arrays are dense and row-major.
struct Side {
  const float* values;  // [batch, length, width]
  const bool* mask;     // [batch, length]
  float* slopes;        // [batch, length, width], written only `with_slopes`
  int64_t length;
};

struct Problem {
  Side a, b;
  float* mean;  // [batch, width]
  int64_t width;
  bool with_slopes;
};

// A task is one vector's worth of channels of one pair. Tasks share nothing, so the result does not
// depend on the number of threads.
struct Kernel {
  const char* name;
  int lanes;
  bool (*supported)();
  // Runs tasks [begin, end). `scratch` holds `ScratchBytes`, aligned to `kAlignment`.
  void (*run)(const Problem& problem, int64_t begin, int64_t end, void* scratch);

  int64_t TasksPerPair(int64_t width) const { return (width + lanes - 1) / lanes; }
};

constexpr int64_t kAlignment = 64;
constexpr int kMaxRows = 8;

// A value and a count for each row, and room to round the rows up to a whole block.
inline int64_t ScratchBytes(const Problem& problem) {
  return 2 * (problem.a.length + kMaxRows + problem.b.length) * kAlignment;
}

// Templates will not do in place of these inclusions: GCC fixes how vectors are compared where a
// function is defined, not where it is inlined.
#define SMD_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define SMD_BEGIN_TARGET(set) \
  SMD_PRAGMA(clang attribute push(__attribute__((target(set))), apply_to = function))
#define SMD_END_TARGET SMD_PRAGMA(clang attribute pop)
#else
#define SMD_BEGIN_TARGET(set) SMD_PRAGMA(GCC push_options) SMD_PRAGMA(GCC target(set))
#define SMD_END_TARGET SMD_PRAGMA(GCC pop_options)
#endif

#ifdef __x86_64__
SMD_BEGIN_TARGET("avx512f")
namespace avx512 {
constexpr int kLanes = 16, kRows = 8;
#include "all_pairs_vector.h"
}  // namespace avx512
SMD_END_TARGET

SMD_BEGIN_TARGET("avx2")
namespace avx2 {
constexpr int kLanes = 8, kRows = 4;
#include "all_pairs_vector.h"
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
#include "all_pairs_vector.h"
}  // namespace baseline

// The best comes first.
inline const Kernel kKernels[] = {
#ifdef __x86_64__
    {"avx512", avx512::kLanes, [] { return __builtin_cpu_supports("avx512f") != 0; }, avx512::Run},
    {"avx2", avx2::kLanes, [] { return __builtin_cpu_supports("avx2") != 0; }, avx2::Run},
#endif
    {baseline::kName, baseline::kLanes, [] { return true; }, baseline::Run},
};

}  // namespace smd

#endif  // SMD_ALL_PAIRS_H_
