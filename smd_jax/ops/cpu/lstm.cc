// Offers the LSTM, forward and backward, to XLA.

#include "lstm.h"

#include "handlers.h"

namespace smd {
#define SMD_KERNELS "lstm_vector.h"
#include "each_target.h"

namespace {

LstmLayer LayerOf(Mask mask, Floats inputs, Floats input_kernel, Floats hidden_kernel,
                  bool reverse, ffi::RemainingArgs ids) {
  return {mask.typed_data(),
          inputs.typed_data(),
          input_kernel.typed_data(),
          hidden_kernel.typed_data(),
          static_cast<int64_t>(mask.element_count()) / mask.dimensions().back(),
          mask.dimensions().back(),
          input_kernel.dimensions().front(),
          hidden_kernel.dimensions().front(),
          reverse,
          ids.empty() ? nullptr : ids.get<Integers>(0).value().typed_data()};
}

// Ids may follow the other arguments, and the trace the other results. The caller has checked the
// shapes, and that no array is empty.
ffi::Error Lstm(ffi::ThreadPool pool, Mask mask, Floats inputs, Floats hidden, Floats cell,
                Floats input_kernel, Floats hidden_kernel, Floats bias, ffi::RemainingArgs ids,
                bool reverse, std::string_view instructions, ffi::Result<Floats> outputs,
                ffi::Result<Floats> last_hidden, ffi::Result<Floats> last_cell,
                ffi::RemainingRets trace) {
  const LstmForward problem = {
      LayerOf(mask, inputs, input_kernel, hidden_kernel, reverse, ids),
      bias.typed_data(),
      hidden.typed_data(),
      cell.typed_data(),
      outputs->typed_data(),
      last_hidden->typed_data(),
      last_cell->typed_data(),
      trace.empty() ? nullptr : trace.get<Floats>(0).value()->typed_data()};
  const int target = FindTarget(instructions);
  if (target < 0) return Lacking(instructions);
  AskForLargePages(problem.outputs, outputs->element_count());
  AskForLargePages(problem.trace, kTraced * outputs->element_count());
  const LstmPlan plan(problem, /*tokens_in_a_part=*/256, /*most_parts=*/256);
  const auto run = [&](int64_t part, int64_t, void* scratch) {
    SMD_PICK(target, RunLstm)(problem, plan.Part(part), plan.Words(part), scratch);
  };
  const auto prepare = [&](void* scratch) { SMD_PICK(target, LayOutLayer)(problem, scratch); };
  const int64_t bytes = ScratchBytes(problem, plan.most_words());
  return Outcome(Spread(pool, plan.parts(), 1, bytes, run, prepare));
}

// The caller has checked the shapes, and that no array is empty.
ffi::Error LstmPullBack(ffi::ThreadPool pool, Mask mask, Floats inputs, Floats trace,
                        Floats input_kernel, Floats hidden_kernel, Floats by_outputs,
                        Floats by_last_hidden, Floats by_last_cell, ffi::RemainingArgs ids,
                        bool reverse, std::string_view instructions, ffi::Result<Floats> by_inputs,
                        ffi::Result<Floats> by_hidden, ffi::Result<Floats> by_cell,
                        ffi::Result<Floats> by_input_kernel, ffi::Result<Floats> by_hidden_kernel,
                        ffi::Result<Floats> by_bias) {
  const LstmBackward problem = {LayerOf(mask, inputs, input_kernel, hidden_kernel, reverse, ids),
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
  const int target = FindTarget(instructions);
  if (target < 0) return Lacking(instructions);
  // Each part has its own gradient of the layer, so a large layer gets fewer parts.
  const int64_t floats = problem.LayerFloats();
  const LstmPlan plan(problem, 512, std::clamp<int64_t>((16 << 20) / floats, 2, 32));
  return Outcome(SpreadAndSum(
      pool, plan.parts(), floats, ScratchBytes(problem, plan.most_words()),
      [&](int64_t part, float* layer, void* scratch) {
        SMD_PICK(target, PullBackLstm)(problem, plan.Part(part), plan.Words(part), layer, scratch);
      },
      [&](const float* layers, int64_t part) {
        SMD_PICK(target, SumLstmParts)(problem, layers, plan.parts(), part);
      },
      [&](void* scratch) { SMD_PICK(target, LayOutTransposedLayer)(problem, scratch); }));
}

}  // namespace
}  // namespace smd

using smd::Floats, smd::Mask;
#pragma GCC visibility push(default)

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    smd_lstm, smd::Lstm,
    xla::ffi::Ffi::Bind().Ctx<xla::ffi::ThreadPool>()
        .Arg<Mask>().Arg<Floats>().Arg<Floats>().Arg<Floats>()
        .Arg<Floats>().Arg<Floats>().Arg<Floats>().RemainingArgs()
        .Attr<bool>("reverse").Attr<std::string_view>("instructions")
        .Ret<Floats>().Ret<Floats>().Ret<Floats>().RemainingRets());

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    smd_lstm_pull_back, smd::LstmPullBack,
    xla::ffi::Ffi::Bind().Ctx<xla::ffi::ThreadPool>()
        .Arg<Mask>().Arg<Floats>().Arg<Floats>().Arg<Floats>()
        .Arg<Floats>().Arg<Floats>().Arg<Floats>().Arg<Floats>().RemainingArgs()
        .Attr<bool>("reverse").Attr<std::string_view>("instructions")
        .Ret<Floats>().Ret<Floats>().Ret<Floats>().Ret<Floats>().Ret<Floats>().Ret<Floats>());

#pragma GCC visibility pop
