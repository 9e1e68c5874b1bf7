// How the kernels lay out their working memory.

#ifndef SMD_SCRATCH_H_
#define SMD_SCRATCH_H_

#include <cstdint>

namespace smd {

constexpr int64_t kAlignment = 64;

// Floats from one row of a matrix in scratch to the next. An odd number of cache lines spreads a
// column over all of the cache's sets.
inline int64_t Stride(int64_t floats) { return ((floats + 15) / 16 | 1) * 16; }

}  // namespace smd

#endif  // SMD_SCRATCH_H_
