// What the kernels that XLA calls have in common.

#include <string>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "targets.h"
#include "workers.h"
#include "xla/ffi/api/ffi.h"

namespace smd {

namespace ffi = xla::ffi;
using Floats = ffi::Buffer<ffi::F32>;
using Integers = ffi::Buffer<ffi::S32>;
using Mask = ffi::Buffer<ffi::PRED>;

inline ffi::Error Outcome(bool had_memory) {
  if (had_memory) return ffi::Error::Success();
  return ffi::Error(ffi::ErrorCode::kResourceExhausted, "No memory for the kernel.");
}

inline ffi::Error Lacking(std::string_view instructions) {
  return ffi::Error::InvalidArgument("This CPU lacks " + std::string(instructions) + ".");
}

// XLA often gives a large result fresh memory, and faulting that in 4 kB at a time would take a
// fifth of the call. The advice, which changes no data, also covers `around` bytes on each side.
inline void AskForLargePages(const float* floats, int64_t count, uintptr_t around = 0) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kPage = 2 << 20;
  const uintptr_t start = reinterpret_cast<uintptr_t>(floats), bytes = count * sizeof(float);
  if (start <= around || bytes < kPage) return;
  const uintptr_t first = (start - around + kPage - 1) / kPage * kPage;
  const uintptr_t last = (start + bytes + around) / kPage * kPage;
  if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
#endif
}

}  // namespace smd
