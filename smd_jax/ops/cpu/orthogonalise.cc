// Offers Muon's orthogonalisation to XLA. ops/_orthogonalise.py has its reference.

#include "handlers.h"

namespace smd {

struct Tall {
  const float* given;
  float* result;
  int64_t rows, columns;

  int64_t ScratchBytes() const { return 2 * (rows + columns) * Stride(columns) * sizeof(float); }
};

// A step turns x into x (a + b g + c g²), where g = xᵀ x.
struct NewtonSchulz {
  float a, b, c;
  int64_t steps;
};

#define SMD_KERNELS "orthogonalise_vector.h"
#include "each_target.h"

namespace {

// The caller has checked that there is a result for each matrix, and that none is empty.
ffi::Error OrthogonaliseAll(ffi::ThreadPool pool, ffi::RemainingArgs given, float a, float b,
                            float c, int64_t steps, std::string_view instructions,
                            ffi::RemainingRets results) {
  const int target = FindTarget(instructions);
  if (target < 0) return Lacking(instructions);
  std::vector<Tall> all;
  for (size_t i = 0; i < given.size(); ++i) {
    const Floats x = given.get<Floats>(i).value();
    all.push_back({x.typed_data(), results.get<Floats>(i).value()->typed_data(),
                   x.dimensions().front(), x.dimensions().back()});
  }
  // The largest goes first, so that no thread is left with it at the end.
  std::sort(all.begin(), all.end(),
            [](Tall x, Tall y) { return x.ScratchBytes() > y.ScratchBytes(); });
  return Outcome(
      Spread(pool, all.size(), 1, all[0].ScratchBytes(), [&](int64_t i, int64_t, void* scratch) {
        SMD_PICK(target, Orthogonalise)(all[i], {a, b, c, steps}, scratch);
      }));
}

}  // namespace
}  // namespace smd

#pragma GCC visibility push(default)

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    smd_orthogonalise, smd::OrthogonaliseAll,
    xla::ffi::Ffi::Bind().Ctx<xla::ffi::ThreadPool>().RemainingArgs()
        .Attr<float>("a").Attr<float>("b").Attr<float>("c").Attr<int64_t>("steps")
        .Attr<std::string_view>("instructions").RemainingRets());

#pragma GCC visibility pop
