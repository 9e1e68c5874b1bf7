// The all-pairs mean and its slopes. Compiled for each instruction set.
//
// Lanes are channels. A task copies or projects its channels of the real rows into scratch, so the
// inner loops see no mask, no padding and no stride.

#include "pull_back_vector.h"
#include "sorted_vector.h"

static_assert(kRows <= kMaxRows);

// Copies the real rows of one text into `out`, and returns how many there are.
inline int64_t Copy(const Side& side, int64_t pair, int64_t width, Channels channels, Floats* out) {
  const int64_t length = side.length;
  const bool* mask = side.mask + pair * length;
  const float* rows = side.values + pair * length * width;
  int64_t size = 0;
  for (int64_t i = 0; i < length; ++i) {
    if (mask[i]) out[size++] = channels.Load(rows + i * width);
  }
  return size;
}

template <int vectors, int count>
inline void ProjectRows(const float* const* rows, int64_t depth, const Floats* kernel,
                        const Floats* bias, Floats* out, int64_t stride) {
  Floats sum[count][vectors] = {};
  for (int64_t d = 0; d != depth; ++d, kernel += kVectors) {
    KeepIndex(d);
#pragma GCC unroll 8
    for (int k = 0; k < count; ++k) {
      for (int v = 0; v < vectors; ++v) sum[k][v] += rows[k][d] * kernel[v];
    }
  }
#pragma GCC unroll 8
  for (int k = 0; k < count; ++k) {
    for (int v = 0; v < vectors; ++v) out[v * stride + k] = sum[k][v] + bias[v];
  }
}

// Like Copy, but multiplies each row by `kernel`, [depth, kVectors], on the way, and fills one
// array for each vector, `stride` apart. May write a block past the last row.
template <int vectors>
inline int64_t Project(const Side& side, int64_t pair, int64_t depth, const Floats* kernel,
                       const Floats* bias, Floats* out, int64_t stride) {
  const int64_t length = side.length;
  const bool* mask = side.mask + pair * length;
  const float* states = side.values + pair * length * depth;
  int64_t size = 0;
  for (int64_t i = 0; i < length;) {
    const float* rows[kRows];
    int found = 0;
    for (; i < length && found < kRows; ++i) {
      if (mask[i]) rows[found++] = states + i * depth;
    }
    if (found == 0) break;
    for (int k = found; k < kRows; ++k) rows[k] = rows[0];
    const auto run =
        2 * found > kRows ? ProjectRows<vectors, kRows> : ProjectRows<vectors, kRows / 2>;
    run(rows, depth, kernel, bias, out + size, stride);
    size += found;
  }
  return size;
}

// The real rows of one text, times a sign.
struct Packed {
  Floats* values;
  Counts* counts;
  int64_t size;
  Floats largest;
  Floats poison;  // NaN in the channels that hold NaN or infinity, else zero. Max would drop a NaN.
};

inline Packed Pack(Floats* values, Counts* counts, int64_t size, float sign) {
  Floats largest = Floats{} - kInfinity;
  Counts poison = {};
  for (int64_t i = 0; i < size; ++i) {
    const Floats x = values[i] *= sign;
    largest = Max(largest, x);
    poison |= (Counts)(x - x);
  }
  // Fills the last block of rows with thresholds that nothing exceeds.
  for (int k = 0; k < kRows; ++k) values[size + k] = Floats{} + kInfinity;
  return {values, counts, size, largest, (Floats)poison};
}

// Σ relu(a_i + b_j), given t = -a. As relu(b - t) = max(t, b) - t, a term costs two instructions.
inline Floats SumOfRelus(const Packed& t, const Packed& b) {
  Floats total = {};
  for (int64_t first = 0; first < b.size; first += kRun) {
    const int64_t last = first + kRun < b.size ? first + kRun : b.size;
    Floats run = {};
    for (int64_t i = 0; i < t.size; i += kRows) {
      Floats threshold[kRows], sum[kRows];
#pragma GCC unroll 8
      for (int k = 0; k < kRows; ++k) threshold[k] = t.values[i + k], sum[k] = Floats{};
      for (int64_t j = first; j < last; ++j) {
        const Floats x = b.values[j];
#pragma GCC unroll 8
        for (int k = 0; k < kRows; ++k) sum[k] += Max(threshold[k], x);
      }
      Floats block = {};
#pragma GCC unroll 8
      for (int k = 0; k < kRows; ++k) {
        // A row that no b exceeds adds exactly nothing, not the rounding error of a difference.
        const Floats excess = sum[k] - threshold[k] * static_cast<float>(last - first);
        block += threshold[k] < b.largest ? excess : Floats{};
      }
      run += block;
    }
    total += run;
  }
  return total;
}

// Counts, for each row of either text, the rows of the other with which its sum is positive.
inline void CountPositiveSums(const Packed& t, const Packed& b) {
  // Copies, because a store through a vector pointer might otherwise alias the fields.
  const Floats* const values = b.values;
  Counts* const counts = b.counts;
  const int64_t size = b.size;
  for (int64_t j = 0; j < size; ++j) counts[j] = Counts{};
  for (int64_t i = 0; i < t.size; i += kRows) {
    Floats threshold[kRows];
    Counts across[kRows];
#pragma GCC unroll 8
    for (int k = 0; k < kRows; ++k) threshold[k] = t.values[i + k], across[k] = Counts{};
    for (int64_t j = 0; j < size; ++j) {
      const Floats x = values[j];
      Counts down = counts[j];
#pragma GCC unroll 8
      for (int k = 0; k < kRows; ++k) {
        const Counts positive = x > threshold[k];
        if constexpr (kLanes == 16) {  // AVX-512 compares into mask registers, and adds under them.
          across[k] = positive ? across[k] + 1 : across[k];
          down = positive ? down + 1 : down;
        } else {  // Elsewhere a comparison gives -1 for true.
          across[k] -= positive;
          down -= positive;
        }
      }
      counts[j] = down;
    }
#pragma GCC unroll 8
    for (int k = 0; k < kRows; ++k) t.counts[i + k] = across[k];
  }
}

// Writes count * scale for every real row and zero for the rest, and returns Σ slope * value.
inline Floats StoreSlopes(const Side& side, int64_t pair, int64_t width, Channels channels,
                          Packed packed, float scale) {
  const int64_t length = side.length;
  const bool* mask = side.mask + pair * length;
  float* rows = side.slopes + pair * length * width;
  Floats total = {}, run = {};
  for (int64_t i = 0, real = 0; i < length; ++i) {
    Floats slope = {};
    if (mask[i]) {
      slope = ToFloats(packed.counts[real]) * scale;
      run += slope * packed.values[real];
      if (++real % kRun == 0) total += run, run = Floats{};
    }
    channels.Store(slope, rows + i * width);
  }
  return total + run;
}

inline void Compare(const Problem& problem, int64_t pair, Channels channels, const Packed& t,
                    const Packed& b, Entry* room) {
  const int64_t width = problem.width;
  const bool empty = t.size == 0 || b.size == 0;
  const float scale = empty ? 0 : 1 / static_cast<float>(t.size * b.size);
  const bool sort = problem.Sorts(t.size, b.size);
  const Entries sorted = sort ? SortTogether(t.values, t.size, b.values, b.size, room) : Entries{};
  Floats mean;
  if (!problem.with_slopes) {
    mean = sort ? MeanOfGaps(sorted, t.size, scale) : SumOfRelus(t, b) * scale;
  } else {
    sort ? CountSorted(sorted, t.size, t.counts, b.counts) : CountPositiveSums(t, b);
    mean = StoreSlopes(problem.b, pair, width, channels, b, scale) -
           StoreSlopes(problem.a, pair, width, channels, t, scale);
  }
  mean = empty ? Floats{} : Max(mean, Floats{}) + t.poison + b.poison;
  channels.Store(mean, problem.mean + pair * width);
}

// Runs the task for the channels from `first`. Its columns of the layer are at the start of
// `scratch`: the kernel's, then the bias, then zeros for the right side's bias.
inline void RunTask(const Problem& problem, int64_t pair, int64_t first, Floats* scratch) {
  const int64_t width = problem.width, depth = problem.layer.depth;
  const int64_t a_room = problem.a.length + kRows, room = a_room + problem.b.length + kRows;
  const Floats* bias = scratch + 2 * depth * kVectors;
  Floats* rows = scratch + (2 * depth + 2) * kVectors;
  Counts* counts = reinterpret_cast<Counts*>(rows + kVectors * room);
  const bool project = problem.layer.bias != nullptr;
  int64_t n = 0, m = 0;
  if (project) {
    const auto run = first + kLanes < width ? Project<kVectors> : Project<1>;
    n = run(problem.a, pair, depth, scratch, bias, rows, room);
    m = run(problem.b, pair, depth, scratch + depth * kVectors, bias + kVectors, rows + a_room,
            room);
  }
  for (int v = 0; v < kVectors && first + v * kLanes < width; ++v) {
    const Channels channels(first + v * kLanes, width);
    Floats* a = rows + (project ? v * room : 0);
    if (!project) {
      n = Copy(problem.a, pair, width, channels, a);
      m = Copy(problem.b, pair, width, channels, a + a_room);
    }
    Compare(problem, pair, channels, Pack(a, counts, n, -1),
            Pack(a + a_room, counts + a_room, m, 1), reinterpret_cast<Entry*>(counts + room));
  }
}

inline void CopyColumns(const Layer& layer, int64_t width, int64_t first, Floats* out) {
  for (int v = 0; v < kVectors; ++v) {
    const Channels channels(first + v * kLanes < width ? first + v * kLanes : first, width);
    for (int64_t d = 0; d < 2 * layer.depth; ++d) {
      out[d * kVectors + v] = channels.Load(layer.kernel + d * width);
    }
    out[2 * layer.depth * kVectors + v] = channels.Load(layer.bias);
    out[(2 * layer.depth + 1) * kVectors + v] = Floats{};
  }
}

inline void Run(const Problem& problem, int64_t begin, int64_t end, void* memory) {
  const int64_t tasks_per_pair = TasksPerPair(problem.width, kLanes);
  Floats* scratch = static_cast<Floats*>(memory);
  // Tasks with the same channels run together, to share one copy of the layer's columns.
  for (int64_t lead = begin; lead < end && lead < begin + tasks_per_pair; ++lead) {
    const int64_t first = lead % tasks_per_pair * kVectors * kLanes;
    if (problem.layer.bias != nullptr) CopyColumns(problem.layer, problem.width, first, scratch);
    for (int64_t task = lead; task < end; task += tasks_per_pair) {
      RunTask(problem, task / tasks_per_pair, first, scratch);
    }
  }
}
