// Portable vector types. each_target.h includes this once for each instruction set,
// having set kLanes (floats in a vector) and kRows (rows held in registers at a time).

static_assert(kLanes * sizeof(float) <= kAlignment);

typedef float Floats __attribute__((vector_size(4 * kLanes), may_alias));
typedef int32_t Counts __attribute__((vector_size(4 * kLanes), may_alias));

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Terms added up before a sum joins the total. Without this, long texts would lose digits.
constexpr int64_t kRun = 128;

inline Floats Max(Floats x, Floats y) { return x > y ? x : y; }
inline Floats Min(Floats x, Floats y) { return x < y ? x : y; }
inline Floats ToFloats(Counts counts) { return __builtin_convertvector(counts, Floats); }

// Which channels a vector covers. A last, partial vector slides back over channels that another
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

  // Stores every lane that Load fills, which is quicker where another's lanes get the same values.
  void Overwrite(Floats x, float* row) const {
    if (__builtin_expect(loaded == kLanes, 1)) {
      std::memcpy(row + start, &x, sizeof x);
      return;
    }
    const Floats part = x;
    std::memcpy(row, &part, loaded * sizeof(float));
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

#include "product_vector.h"
