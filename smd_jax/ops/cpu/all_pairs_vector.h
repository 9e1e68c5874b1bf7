// The arithmetic, in portable vector types. all_pairs.h includes this once for each instruction set,
// having set kLanes (floats in a vector) and kRows (rows of `a` held in registers at a time).
//
// Lanes are channels. A task copies its channels of the real rows into scratch, so the inner loops
// see no mask, no padding and no stride.

static_assert(kRows <= kMaxRows && kLanes * sizeof(float) <= kAlignment);

typedef float Floats __attribute__((vector_size(4 * kLanes), may_alias));
typedef int32_t Counts __attribute__((vector_size(4 * kLanes), may_alias));

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Terms added up before a sum joins the total. Without this, long texts would lose digits.
constexpr int64_t kRun = 128;

inline Floats Max(Floats x, Floats y) { return x > y ? x : y; }
inline Floats ToFloats(Counts counts) { return __builtin_convertvector(counts, Floats); }

// Which channels a task covers. A last, partial vector slides back over channels that another task
// owns, so that it can still load whole vectors; it stores only its own.
struct Channels {
  int64_t start;
  int owned, loaded;

  Channels(int64_t first, int64_t width) {
    owned = width - first < kLanes ? width - first : kLanes;
    loaded = width < kLanes ? width : kLanes;
    start = first + owned - loaded;
  }

  Floats Load(const float* row) const {
    if (__builtin_expect(loaded == kLanes, 1)) {
      Floats whole;
      std::memcpy(&whole, row + start, sizeof whole);
      return whole;
    }
    Floats part = {};
    std::memcpy(&part, row, loaded * sizeof(float));
    return part;
  }

  void Store(Floats x, float* row) const {
    if (__builtin_expect(owned == kLanes, 1)) {
      std::memcpy(row + start, &x, sizeof x);
      return;
    }
    float lanes[kLanes];
    std::memcpy(lanes, &x, sizeof x);
#pragma GCC unroll 16
    for (int lane = 1; lane < kLanes; ++lane) {
      if (lane > owned) break;
      row[start + loaded - lane] = lanes[loaded - lane];
    }
  }
};

// The real rows of one text, times a sign.
struct Packed {
  Floats* values;
  Counts* counts;
  int64_t size;
  Floats largest;
  Floats poison;  // NaN in the channels that hold NaN or infinity, else zero. Max would drop a NaN.
};

inline Packed Pack(const Side& side, int64_t pair, int64_t width, Channels channels, float sign,
                   Floats* values, Counts* counts) {
  const bool* mask = side.mask + pair * side.length;
  const float* rows = side.values + pair * side.length * width;
  Floats largest = Floats{} - kInfinity;
  Counts poison = {};
  int64_t size = 0;
  for (int64_t i = 0; i < side.length; ++i) {
    if (!mask[i]) continue;
    const Floats x = sign * channels.Load(rows + i * width);
    largest = Max(largest, x);
    poison |= (Counts)(x - x);
    values[size++] = x;
  }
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

inline void RunTask(const Problem& problem, int64_t pair, Channels channels, void* scratch) {
  const int64_t width = problem.width, room = problem.a.length + kRows;
  Floats* values = static_cast<Floats*>(scratch);
  Counts* counts = reinterpret_cast<Counts*>(values + room + problem.b.length);
  const Packed t = Pack(problem.a, pair, width, channels, -1, values, counts);
  const Packed b = Pack(problem.b, pair, width, channels, 1, values + room, counts + room);
  // Fills the last block of rows with thresholds that nothing exceeds.
  for (int k = 0; k < kRows; ++k) values[t.size + k] = Floats{} + kInfinity;

  const bool empty = t.size == 0 || b.size == 0;
  const float scale = empty ? 0 : 1 / static_cast<float>(t.size * b.size);
  Floats mean;
  if (!problem.with_slopes) {
    mean = SumOfRelus(t, b) * scale;
  } else {
    CountPositiveSums(t, b);
    mean = StoreSlopes(problem.b, pair, width, channels, b, scale) -
           StoreSlopes(problem.a, pair, width, channels, t, scale);
  }
  mean = empty ? Floats{} : Max(mean, Floats{}) + t.poison + b.poison;
  channels.Store(mean, problem.mean + pair * width);
}

inline void Run(const Problem& problem, int64_t begin, int64_t end, void* scratch) {
  const int64_t tasks_per_pair = (problem.width + kLanes - 1) / kLanes;
  for (int64_t task = begin; task < end; ++task) {
    const Channels channels(task % tasks_per_pair * kLanes, problem.width);
    RunTask(problem, task / tasks_per_pair, channels, scratch);
  }
}
