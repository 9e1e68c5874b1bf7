// Offers the kernels to XLA, and spreads their tasks over its thread pool.

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "kernels.h"
#include "xla/ffi/api/ffi.h"

namespace smd {
namespace {

namespace ffi = xla::ffi;

// The most vector comparisons in one share of the work: some 50 microseconds, well over the cost of
// waking a thread. A call with a single share stays on the calling thread.
constexpr int64_t kShareCost = 1 << 17;

// Working memory. A thread keeps a small block between calls, because fresh pages would cost a
// short call more than its arithmetic.
class Memory {
 public:
  ~Memory() { std::free(block_); }

  // Null if there is not enough.
  void* Take(int64_t bytes) {
    if (bytes > bytes_ || block_ == nullptr) {
      std::free(block_);
      if (posix_memalign(&block_, kAlignment, bytes + kAlignment) != 0) block_ = nullptr;
      bytes_ = bytes;
    }
    return block_;
  }

  void Release() {
    if (bytes_ > kKeptBytes) std::free(std::exchange(block_, nullptr));
  }

 private:
  static constexpr int64_t kKeptBytes = 8 << 20;
  void* block_ = nullptr;
  int64_t bytes_ = 0;
};

// XLA often gives a large result fresh memory, and faulting that in 4 kB at a time would take a
// fifth of the call.
void AskForLargePages(const float* floats, int64_t count) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kPage = 2 << 20;
  const uintptr_t first = (reinterpret_cast<uintptr_t>(floats) + kPage - 1) / kPage * kPage;
  const uintptr_t last = reinterpret_cast<uintptr_t>(floats + count) / kPage * kPage;
  if (floats && first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
#endif
}

ffi::Error NoMemory() {
  return ffi::Error(ffi::ErrorCode::kResourceExhausted, "No memory for the kernel.");
}

// Threads claim shares of the tasks, in order, until none is left.
struct Job {
  using Run = std::function<void(int64_t begin, int64_t end, void* scratch)>;
  Run run;
  int64_t tasks, share, scratch_bytes;
  std::atomic<int64_t> claimed{0}, finished{0};

  // Returns false, having claimed nothing, if there is no memory for the scratch.
  bool Work() {
    if (claimed.load() >= tasks) return true;
    thread_local Memory memory;
    void* const scratch = memory.Take(scratch_bytes);
    if (scratch == nullptr) return false;
    for (int64_t begin; (begin = claimed.fetch_add(share)) < tasks;) {
      const int64_t end = std::min(begin + share, tasks);
      run(begin, end, scratch);
      finished.fetch_add(end - begin);
    }
    memory.Release();
    return true;
  }
};

ffi::Error Spread(ffi::ThreadPool& pool, int64_t tasks, int64_t share, int64_t scratch_bytes,
                  Job::Run run) {
  // Shared, because a thread may start after the job is done and this call has returned.
  const auto job = std::make_shared<Job>();
  job->run = std::move(run);
  job->tasks = tasks;
  job->share = share;
  job->scratch_bytes = scratch_bytes;
  const int64_t threads = std::min(pool.num_threads(), (tasks + share - 1) / share);
  for (int64_t i = 1; i < threads; ++i) pool.Schedule([job] { job->Work(); });
  const bool worked = job->Work();
  // Only shares that are already running are waited for, so a busy pool cannot deadlock us.
  const int64_t started = std::min(job->claimed.exchange(tasks), tasks);
  while (job->finished.load() < started) std::this_thread::yield();
  return worked ? ffi::Error::Success() : NoMemory();
}

// Runs `parts` tasks that each write `floats` of partial sums, then as many that add those up.
template <typename Part, typename Sum>
ffi::Error SpreadAndSum(ffi::ThreadPool& pool, int64_t parts, int64_t floats, int64_t scratch_bytes,
                        Part part, Sum sum) {
  thread_local Memory memory;
  float* const sums = static_cast<float*>(memory.Take(parts * floats * sizeof(float)));
  if (sums == nullptr) return NoMemory();
  std::atomic<int64_t> done{0};
  const auto run = [&](int64_t task, int64_t, void* scratch) {
    if (task < parts) {
      part(task, sums + task * floats, scratch);
      done.fetch_add(1);
      if (parts > 1) return;
    }
    // Tasks are claimed in order, so the ones waited for are already running.
    while (done.load() < parts) std::this_thread::yield();
    sum(sums, task % parts);
  };
  const ffi::Error error = Spread(pool, parts == 1 ? 1 : 2 * parts, 1, scratch_bytes, run);
  memory.Release();
  return error;
}

ffi::Error Solve(ffi::ThreadPool& pool, const Kernel& kernel, const Problem& problem,
                 int64_t pairs) {
  const int64_t tasks_per_pair = TasksPerPair(problem.width, kernel.lanes);
  const int64_t n = problem.a.length, m = problem.b.length;
  // The added rows stand for the cost of packing, and a multiply-add is half a comparison.
  const int64_t cost = kVectors * ((n + 4) * (m + 4) + (n + m) * problem.layer.depth / 2);
  // A few equal shares, and an even number of them, leave no thread with the odd one.
  const int64_t tasks = pairs * tasks_per_pair;
  int64_t shares = std::min(1 + tasks * cost / kShareCost, tasks);
  if (shares > 1) shares += shares % 2;
  int64_t share = (tasks + shares - 1) / shares;
  // Whole pairs, where they fit, so that threads do not write to the same cache lines.
  if (share > tasks_per_pair) share += (tasks_per_pair - share % tasks_per_pair) % tasks_per_pair;
  return Spread(
      pool, tasks, share, ScratchBytes(problem),
      [&](int64_t begin, int64_t end, void* scratch) { kernel.run(problem, begin, end, scratch); });
}

const Kernel* Find(std::string_view instructions) {
  for (const Kernel& kernel : kKernels) {
    if ((instructions == "best" || instructions == kernel.name) && kernel.supported()) {
      return &kernel;
    }
  }
  return nullptr;
}

ffi::Error Lacking(std::string_view instructions) {
  return ffi::Error::InvalidArgument("This CPU lacks " + std::string(instructions) + ".");
}

using Floats = ffi::Buffer<ffi::F32>;
using Mask = ffi::Buffer<ffi::PRED>;

// A kernel and a bias may follow the masks, and both slopes may follow the mean. The caller has
// checked the shapes.
ffi::Error AllPairs(ffi::ThreadPool pool, Floats a, Floats b, Mask a_mask, Mask b_mask,
                    ffi::RemainingArgs layer, int64_t sort_from, std::string_view instructions,
                    ffi::Result<Floats> mean, ffi::RemainingRets slopes) {
  if (mean->element_count() == 0) return ffi::Error::Success();
  Problem problem = {{a.typed_data(), a_mask.typed_data(), nullptr, a_mask.dimensions().back()},
                     {b.typed_data(), b_mask.typed_data(), nullptr, b_mask.dimensions().back()},
                     mean->typed_data(),
                     mean->dimensions().back(),
                     !slopes.empty(),
                     sort_from};
  if (!layer.empty()) {
    problem.layer = {layer.get<Floats>(0).value().typed_data(),
                     layer.get<Floats>(1).value().typed_data(), a.dimensions().back()};
  }
  if (problem.with_slopes) {
    problem.a.slopes = slopes.get<Floats>(0).value()->typed_data();
    problem.b.slopes = slopes.get<Floats>(1).value()->typed_data();
  }
  const Kernel* kernel = Find(instructions);
  if (kernel == nullptr) return Lacking(instructions);
  return Solve(pool, *kernel, problem, mean->element_count() / problem.width);
}

// The caller has checked the shapes, and that no array is empty.
ffi::Error RelationPullBack(ffi::ThreadPool pool, Mask a_mask, Mask b_mask, Floats a_slopes,
                            Floats b_slopes, Floats a, Floats b, Floats layer, Floats cotangent,
                            std::string_view instructions, ffi::Result<Floats> by_a,
                            ffi::Result<Floats> by_b, ffi::Result<Floats> by_kernel,
                            ffi::Result<Floats> by_bias) {
  const auto side = [](Mask mask, Floats slopes, Floats states, Floats by_states) {
    return PullBackSide{mask.typed_data(), slopes.typed_data(), states.typed_data(),
                        by_states.typed_data(), mask.dimensions().back()};
  };
  const int64_t width = layer.dimensions().back();
  const PullBack problem = {{side(a_mask, a_slopes, a, *by_a), side(b_mask, b_slopes, b, *by_b)},
                            layer.typed_data(),
                            cotangent.typed_data(),
                            by_kernel->typed_data(),
                            by_bias->typed_data(),
                            static_cast<int64_t>(cotangent.element_count()) / width,
                            a.dimensions().back(),
                            width};
  const Kernel* kernel = Find(instructions);
  if (kernel == nullptr) return Lacking(instructions);
  return SpreadAndSum(
      pool, 2 * problem.parts, problem.LayerFloats(), ScratchBytes(problem),
      [&](int64_t part, float* layer, void* scratch) {
        kernel->pull_back(problem, part, layer, scratch);
      },
      [&](const float* layers, int64_t part) { kernel->pull_back_sum(problem, layers, part); });
}

LstmLayer LayerOf(Mask mask, Floats inputs, Floats input_kernel, Floats hidden_kernel,
                  bool reverse) {
  return {mask.typed_data(),
          inputs.typed_data(),
          input_kernel.typed_data(),
          hidden_kernel.typed_data(),
          static_cast<int64_t>(mask.element_count()) / mask.dimensions().back(),
          mask.dimensions().back(),
          input_kernel.dimensions().front(),
          hidden_kernel.dimensions().front(),
          reverse};
}

// The trace may follow the other results. The caller has checked the shapes, and that no array is
// empty.
ffi::Error Lstm(ffi::ThreadPool pool, Mask mask, Floats inputs, Floats hidden, Floats cell,
                Floats input_kernel, Floats hidden_kernel, Floats bias, bool reverse,
                std::string_view instructions, ffi::Result<Floats> outputs,
                ffi::Result<Floats> last_hidden, ffi::Result<Floats> last_cell,
                ffi::RemainingRets trace) {
  const LstmForward problem = {
      LayerOf(mask, inputs, input_kernel, hidden_kernel, reverse),
      bias.typed_data(),
      hidden.typed_data(),
      cell.typed_data(),
      outputs->typed_data(),
      last_hidden->typed_data(),
      last_cell->typed_data(),
      trace.empty() ? nullptr : trace.get<Floats>(0).value()->typed_data()};
  const Kernel* kernel = Find(instructions);
  if (kernel == nullptr) return Lacking(instructions);
  AskForLargePages(problem.outputs, outputs->element_count());
  AskForLargePages(problem.trace, kTraced * outputs->element_count());
  const LstmPlan plan(problem, /*tokens_in_a_part=*/256, /*most_parts=*/256);
  return Spread(pool, plan.parts(), 1, ScratchBytes(problem),
                [&](int64_t part, int64_t, void* scratch) {
                  kernel->lstm(problem, plan.Part(part), scratch);
                });
}

// The caller has checked the shapes, and that no array is empty.
ffi::Error LstmPullBack(ffi::ThreadPool pool, Mask mask, Floats inputs, Floats trace,
                        Floats input_kernel, Floats hidden_kernel, Floats by_outputs,
                        Floats by_last_hidden, Floats by_last_cell, bool reverse,
                        std::string_view instructions, ffi::Result<Floats> by_inputs,
                        ffi::Result<Floats> by_hidden, ffi::Result<Floats> by_cell,
                        ffi::Result<Floats> by_input_kernel, ffi::Result<Floats> by_hidden_kernel,
                        ffi::Result<Floats> by_bias) {
  const LstmBackward problem = {LayerOf(mask, inputs, input_kernel, hidden_kernel, reverse),
                                trace.typed_data(),
                                by_outputs.typed_data(),
                                by_last_hidden.typed_data(),
                                by_last_cell.typed_data(),
                                by_inputs->typed_data(),
                                by_hidden->typed_data(),
                                by_cell->typed_data(),
                                by_input_kernel->typed_data(),
                                by_hidden_kernel->typed_data(),
                                by_bias->typed_data()};
  const Kernel* kernel = Find(instructions);
  if (kernel == nullptr) return Lacking(instructions);
  // Each part has its own gradient of the layer, so a large layer gets fewer parts.
  const int64_t floats = problem.LayerFloats();
  const LstmPlan plan(problem, 512, std::clamp<int64_t>((16 << 20) / floats, 2, 32));
  return SpreadAndSum(
      pool, plan.parts(), floats, ScratchBytes(problem),
      [&](int64_t part, float* layer, void* scratch) {
        kernel->lstm_pull_back(problem, plan.Part(part), layer, scratch);
      },
      [&](const float* layers, int64_t part) {
        kernel->lstm_sum(problem, layers, plan.parts(), part);
      });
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
                                  .Attr<int64_t>("sort_from")
                                  .Attr<std::string_view>("instructions")
                                  .Ret<smd::Floats>()
                                  .RemainingRets());

XLA_FFI_DEFINE_HANDLER_SYMBOL(smd_pull_back, smd::RelationPullBack,
                              xla::ffi::Ffi::Bind()
                                  .Ctx<xla::ffi::ThreadPool>()
                                  .Arg<smd::Mask>()
                                  .Arg<smd::Mask>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Floats>()
                                  .Attr<std::string_view>("instructions")
                                  .Ret<smd::Floats>()
                                  .Ret<smd::Floats>()
                                  .Ret<smd::Floats>()
                                  .Ret<smd::Floats>());

XLA_FFI_DEFINE_HANDLER_SYMBOL(smd_lstm, smd::Lstm,
                              xla::ffi::Ffi::Bind()
                                  .Ctx<xla::ffi::ThreadPool>()
                                  .Arg<smd::Mask>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Floats>()
                                  .Attr<bool>("reverse")
                                  .Attr<std::string_view>("instructions")
                                  .Ret<smd::Floats>()
                                  .Ret<smd::Floats>()
                                  .Ret<smd::Floats>()
                                  .RemainingRets());

XLA_FFI_DEFINE_HANDLER_SYMBOL(smd_lstm_pull_back, smd::LstmPullBack,
                              xla::ffi::Ffi::Bind()
                                  .Ctx<xla::ffi::ThreadPool>()
                                  .Arg<smd::Mask>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Floats>()
                                  .Arg<smd::Floats>()
                                  .Attr<bool>("reverse")
                                  .Attr<std::string_view>("instructions")
                                  .Ret<smd::Floats>()
                                  .Ret<smd::Floats>()
                                  .Ret<smd::Floats>()
                                  .Ret<smd::Floats>()
                                  .Ret<smd::Floats>()
                                  .Ret<smd::Floats>());

// The name of the index-th best instruction set that this CPU has, or null after the last.
extern "C" const char* smd_instruction_set(int index) {
  for (const smd::Kernel& kernel : smd::kKernels) {
    if (kernel.supported() && index-- == 0) return kernel.name;
  }
  return nullptr;
}

#pragma GCC visibility pop
