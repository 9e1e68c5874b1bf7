// Offers the all-pairs mean, and the relation's backward pass, to XLA.

#include "all_pairs.h"
#include "handlers.h"

namespace smd {
#define SMD_KERNELS "all_pairs_vector.h"
#include "each_target.h"

namespace {

// The most vector comparisons in one share of the work: some 50 microseconds, well over the cost of
// waking a thread. A call with a single share stays on the calling thread.
constexpr int64_t kShareCost = 1 << 17;

ffi::Error Solve(ffi::ThreadPool& pool, int target, const Problem& problem, int64_t pairs) {
  const int64_t tasks_per_pair = TasksPerPair(problem.width, SMD_PICK(target, kLanes));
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
  const auto run = [&](int64_t begin, int64_t end, void* scratch) {
    SMD_PICK(target, Run)(problem, begin, end, scratch);
  };
  return Outcome(Spread(pool, tasks, share, ScratchBytes(problem), run));
}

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
  const int target = FindTarget(instructions);
  if (target < 0) return Lacking(instructions);
  return Solve(pool, target, problem, mean->element_count() / problem.width);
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
  const int target = FindTarget(instructions);
  if (target < 0) return Lacking(instructions);
  return Outcome(SpreadAndSum(
      pool, 2 * problem.parts, problem.LayerFloats(), ScratchBytes(problem),
      [&](int64_t part, float* layer, void* scratch) {
        SMD_PICK(target, PullBackPart)(problem, part, layer, scratch);
      },
      [&](const float* layers, int64_t part) {
        SMD_PICK(target, SumPullBackParts)(problem, layers, part);
      }));
}

}  // namespace
}  // namespace smd

using smd::Floats, smd::Mask;
#pragma GCC visibility push(default)

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    smd_all_pairs, smd::AllPairs,
    xla::ffi::Ffi::Bind().Ctx<xla::ffi::ThreadPool>()
        .Arg<Floats>().Arg<Floats>().Arg<Mask>().Arg<Mask>().RemainingArgs()
        .Attr<int64_t>("sort_from").Attr<std::string_view>("instructions")
        .Ret<Floats>().RemainingRets());

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    smd_pull_back, smd::RelationPullBack,
    xla::ffi::Ffi::Bind().Ctx<xla::ffi::ThreadPool>()
        .Arg<Mask>().Arg<Mask>().Arg<Floats>().Arg<Floats>()
        .Arg<Floats>().Arg<Floats>().Arg<Floats>().Arg<Floats>()
        .Attr<std::string_view>("instructions")
        .Ret<Floats>().Ret<Floats>().Ret<Floats>().Ret<Floats>());

// The name of the index-th best instruction set that this CPU has, or null after the last.
extern "C" const char* smd_instruction_set(int index) {
  for (int i = 0; smd::kTargets[i]; ++i) {
    if (smd::Usable(i) && index-- == 0) return smd::kTargets[i];
  }
  return nullptr;
}

#pragma GCC visibility pop
