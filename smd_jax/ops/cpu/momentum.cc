// Offers to XLA the reading and the updating of a table's rows under lazy momentum.
// training/sparse.py explains the method, and is the reference.

#include <cmath>

#include "handlers.h"

namespace smd {
namespace {

constexpr int64_t kBase = 1 << 16;

// A row holds a vector, its velocity, and two digits that count the steps that it has taken.
struct Table {
  float* floats;
  int64_t rows, size, step;
  ffi::Span<const float> drifts;
  float momentum;

  Table(Floats table, Integers step, ffi::Span<const float> drifts, float momentum)
      : floats(table.typed_data()),
        rows(table.dimensions().front()),
        size(table.dimensions().back() / 2 - 1),
        step(*step.typed_data()),
        drifts(drifts),
        momentum(momentum) {}

  float* Row(int64_t id) const {
    return floats + std::clamp<int64_t>(id, 0, rows - 1) * (2 * size + 2);
  }
  int64_t Taken(const float* row) const {
    return int64_t(row[2 * size]) * kBase + int64_t(row[2 * size + 1]);
  }
  float Drift(int64_t at) const { return drifts[std::clamp<int64_t>(at, 0, drifts.size() - 1)]; }

  // The share of its velocity that a row has left, and the multiple of it by which it has moved.
  std::pair<float, float> SinceLastStep(const float* row) const {
    const float left = std::pow(momentum, static_cast<float>(step - Taken(row)));
    return {left, Drift(Taken(row)) - left * Drift(step)};
  }

  // Rows lie far apart, so a later one is fetched while this one is worked on.
  void Prefetch(Integers ids, size_t i) const {
    if (i + 4 >= ids.element_count()) return;
    const float* const row = Row(ids.typed_data()[i + 4]);
    for (int64_t d = 0; d < 2 * size + 16; d += 16) __builtin_prefetch(row + d);
  }
};

ffi::Error ReadRows(Floats given, Integers step, Integers ids, ffi::Span<const float> drifts,
                    float momentum, ffi::Result<Floats> vectors) {
  const Table table(given, step, drifts, momentum);
  for (size_t i = 0; i < ids.element_count(); ++i) {
    table.Prefetch(ids, i);
    const float* const row = table.Row(ids.typed_data()[i]);
    float* const out = vectors->typed_data() + i * table.size;
    const float moved = table.SinceLastStep(row).second;
    for (int64_t d = 0; d < table.size; ++d) out[d] = row[d] - moved * row[table.size + d];
  }
  return ffi::Error::Success();
}

// The result shares the table's memory.
ffi::Error UpdateRows(Floats, Integers step, Integers ids, Floats gradients, Floats step_size,
                      ffi::Span<const float> drifts, float momentum, ffi::Result<Floats> result) {
  const Table table(*result, step, drifts, momentum);
  const int64_t size = table.size;
  const float rate = *step_size.typed_data();
  for (size_t i = 0; i < ids.element_count(); ++i) {
    table.Prefetch(ids, i);
    float *const row = table.Row(ids.typed_data()[i]), *const velocity = row + size;
    if (table.Taken(row) <= table.step) {  // Not so for a repeat.
      const auto [left, moved] = table.SinceLastStep(row);
      for (int64_t d = 0; d < size; ++d) {
        const float coasting = momentum * (left * velocity[d]);
        row[d] = row[d] - moved * velocity[d] - rate * coasting, velocity[d] = coasting;
      }
      row[2 * size] = (table.step + 1) / kBase, row[2 * size + 1] = (table.step + 1) % kBase;
    }
    const float* const gradient = gradients.typed_data() + i * size;
    for (int64_t d = 0; d < size; ++d) row[d] -= rate * gradient[d], velocity[d] += gradient[d];
  }
  return ffi::Error::Success();
}

}  // namespace
}  // namespace smd

using smd::Floats, smd::Integers;
#pragma GCC visibility push(default)

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    smd_read_rows, smd::ReadRows,
    xla::ffi::Ffi::Bind().Arg<Floats>().Arg<Integers>().Arg<Integers>()
        .Attr<xla::ffi::Span<const float>>("drifts").Attr<float>("momentum").Ret<Floats>());

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    smd_update_rows, smd::UpdateRows,
    xla::ffi::Ffi::Bind().Arg<Floats>().Arg<Integers>().Arg<Integers>().Arg<Floats>().Arg<Floats>()
        .Attr<xla::ffi::Span<const float>>("drifts").Attr<float>("momentum").Ret<Floats>());

#pragma GCC visibility pop
