// What the kernels that XLA calls have in common.

#include <string>

#include "targets.h"
#include "workers.h"
#include "xla/ffi/api/ffi.h"

namespace smd {

namespace ffi = xla::ffi;
using Floats = ffi::Buffer<ffi::F32>;
using Mask = ffi::Buffer<ffi::PRED>;

inline ffi::Error Outcome(bool had_memory) {
  if (had_memory) return ffi::Error::Success();
  return ffi::Error(ffi::ErrorCode::kResourceExhausted, "No memory for the kernel.");
}

inline ffi::Error Lacking(std::string_view instructions) {
  return ffi::Error::InvalidArgument("This CPU lacks " + std::string(instructions) + ".");
}

}  // namespace smd
