// Compiles the file that SMD_KERNELS names once for each instruction set. It is included within
// namespace smd, and SMD_PICK then chooses among the copies.

#ifdef __x86_64__
SMD_BEGIN_TARGET("avx512f,fma")
namespace avx512 {
constexpr int kLanes = 16, kRows = 8;
#include "vector.h"
#include SMD_KERNELS
}  // namespace avx512
SMD_END_TARGET

SMD_BEGIN_TARGET("avx2,fma")
namespace avx2 {
constexpr int kLanes = 8, kRows = 4;
#include "vector.h"
#include SMD_KERNELS
}  // namespace avx2
SMD_END_TARGET
#endif

namespace baseline {
constexpr int kLanes = 4, kRows = kBaselineRows;
#include "vector.h"
#include SMD_KERNELS
}  // namespace baseline
