// Offers the kernels to XLA, and spreads their tasks over its thread pool.

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include "all_pairs.h"
#include "xla/ffi/api/ffi.h"

namespace smd {
namespace {

namespace ffi = xla::ffi;

// Vector comparisons in one share of the work: some 50 microseconds, well over the cost of waking
// a thread. A call with a single share stays on the calling thread.
constexpr int64_t kShareCost = 1 << 17;

// Threads claim shares of the tasks until none is left.
struct Job {
  const Kernel* kernel;
  Problem problem;
  int64_t tasks, share;
  std::atomic<int64_t> claimed{0}, finished{0};

  // Returns false, having claimed nothing, if there is no memory for the scratch.
  bool Work() {
    if (claimed.load() >= tasks) return true;
    void* scratch = nullptr;
    if (posix_memalign(&scratch, kAlignment, ScratchBytes(problem)) != 0) return false;
    for (int64_t begin; (begin = claimed.fetch_add(share)) < tasks;) {
      const int64_t end = std::min(begin + share, tasks);
      kernel->run(problem, begin, end, scratch);
      finished.fetch_add(end - begin);
    }
    std::free(scratch);
    return true;
  }
};

ffi::Error Solve(ffi::ThreadPool& pool, const Kernel& kernel, const Problem& problem,
                 int64_t pairs) {
  // Shared, because a thread may start after the job is done and this call has returned.
  const auto job = std::make_shared<Job>();
  job->kernel = &kernel;
  job->problem = problem;
  job->tasks = pairs * TasksPerPair(problem.width, kernel.lanes);
  const int64_t n = problem.a.length, m = problem.b.length;
  // The added rows stand for the cost of packing, and a multiply-add is half a comparison.
  const int64_t cost = kVectors * ((n + 4) * (m + 4) + (n + m) * problem.layer.depth / 2);
  job->share = 1 + kShareCost / cost;
  // Whole pairs, where they fit, so that threads do not write to the same cache lines.
  const int64_t tasks_per_pair = job->tasks / pairs;
  if (job->share > tasks_per_pair) job->share -= job->share % tasks_per_pair;
  const int64_t threads = std::min(pool.num_threads(), job->tasks / job->share);
  for (int64_t i = 1; i < threads; ++i) pool.Schedule([job] { job->Work(); });
  const bool worked = job->Work();
  // Only shares that are already running are waited for, so a busy pool cannot deadlock us.
  const int64_t started = std::min(job->claimed.exchange(job->tasks), job->tasks);
  while (job->finished.load() < started) std::this_thread::yield();
  return worked ? ffi::Error::Success()
                : ffi::Error(ffi::ErrorCode::kResourceExhausted, "No memory for the kernel.");
}

using Floats = ffi::Buffer<ffi::F32>;
using Mask = ffi::Buffer<ffi::PRED>;

// A kernel and a bias may follow the masks, and both slopes may follow the mean. The caller has
// checked the shapes.
ffi::Error AllPairs(ffi::ThreadPool pool, Floats a, Floats b, Mask a_mask, Mask b_mask,
                    ffi::RemainingArgs layer, std::string_view instructions,
                    ffi::Result<Floats> mean, ffi::RemainingRets slopes) {
  if (mean->element_count() == 0) return ffi::Error::Success();
  Problem problem = {{a.typed_data(), a_mask.typed_data(), nullptr, a_mask.dimensions().back()},
                     {b.typed_data(), b_mask.typed_data(), nullptr, b_mask.dimensions().back()},
                     mean->typed_data(),
                     mean->dimensions().back(),
                     !slopes.empty()};
  if (!layer.empty()) {
    problem.layer = {layer.get<Floats>(0).value().typed_data(),
                     layer.get<Floats>(1).value().typed_data(), a.dimensions().back()};
  }
  if (problem.with_slopes) {
    problem.a.slopes = slopes.get<Floats>(0).value()->typed_data();
    problem.b.slopes = slopes.get<Floats>(1).value()->typed_data();
  }
  for (const Kernel& kernel : kKernels) {
    if ((instructions == "best" || instructions == kernel.name) && kernel.supported()) {
      return Solve(pool, kernel, problem, mean->element_count() / problem.width);
    }
  }
  return ffi::Error::InvalidArgument("This CPU lacks " + std::string(instructions) + ".");
}

}  // namespace
}  // namespace smd

#pragma GCC visibility push(default)

XLA_FFI_DEFINE_HANDLER_SYMBOL(smd_all_pairs, smd::AllPairs,
                              xla::ffi::Ffi::Bind()
                                  .Ctx<xla::ffi::ThreadPool>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Mask>()
                                  .Arg<smd::Mask>()
                                  .RemainingArgs()
                                  .Attr<std::string_view>("instructions")
                                  .Ret<smd::Floats>()
                                  .RemainingRets());

// The name of the index-th best instruction set that this CPU has, or null after the last.
extern "C" const char* smd_instruction_set(int index) {
  for (const smd::Kernel& kernel : smd::kKernels) {
    if (kernel.supported() && index-- == 0) return kernel.name;
  }
  return nullptr;
}

#pragma GCC visibility pop
