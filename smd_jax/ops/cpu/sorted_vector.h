// Compares two long texts by sorting them together. Compiled for each instruction set.
//
// Every lane sorts its own channel, so the sort is a bitonic network: the same exchanges for any
// data, with no branch and no gather. It makes N log² N / 4 exchanges, but each serves a whole
// vector, where a merge sort would take N log N steps for every lane.

struct Entry {
  Floats key;
  Counts row;
};

// `size` entries, and after them one of infinite keys that stands for all the rest of a power of
// two. Each exchange moves the larger key up, so nothing takes its place.
struct Entries {
  Entry* first;
  int64_t size;
};

inline void Exchange(Entry& low, Entry& high) {
  const Counts swap = low.key > high.key;
  const Entry smaller = {swap ? high.key : low.key, swap ? high.row : low.row};
  high = {swap ? low.key : high.key, swap ? low.row : high.row};
  low = smaller;
}

// Exchanges each entry in a block of `span` with its mirror image, or with the one half a block on,
// then does the latter in both halves, and so on down.
template <int count, int span, bool mirror>
inline __attribute__((always_inline)) void ExchangeAll(Entry (&x)[count]) {
#pragma GCC unroll 8
  for (int i = 0; i < count; ++i) {
    if (i % span < span / 2) Exchange(x[i], x[i ^ (mirror ? span - 1 : span / 2)]);
  }
  if constexpr (span > 2) ExchangeAll<count, span / 2, false>(x);
}

// The first log2(count) rounds of a merge of the `span` entries from `start`, in registers.
template <int count, bool mirror, bool unsorted = false>
inline void Rounds(Entries all, int64_t start, int64_t span) {
  const int64_t gap = span / count;
  for (int64_t j = 0; j < gap; ++j) {
    Entry x[count], *home[count];
#pragma GCC unroll 8
    for (int k = 0; k < count; ++k) {
      const int64_t offset = mirror && k >= count / 2 ? gap - 1 - j : j;
      home[k] = all.first + std::min(start + k * gap + offset, all.size);
      x[k].key = home[k]->key, x[k].row = home[k]->row;
    }
    if constexpr (unsorted) ExchangeAll<count, 2, true>(x), ExchangeAll<count, 4, true>(x);
    ExchangeAll<count, count, mirror>(x);
#pragma GCC unroll 8
    for (int k = 0; k < count; ++k) home[k]->key = x[k].key, home[k]->row = x[k].row;
  }
}

// Sorts each bitonic block of `span` entries, a power of eight, in [start, end).
inline void Clean(Entries all, int64_t start, int64_t end, int64_t span) {
  for (end = std::min(end, all.size); start < end; start += span) {
    if (span == 8) {
      Rounds<8, false>(all, start, 8);
    } else {
      Rounds<8, false>(all, start, span);
      Clean(all, start, start + span, span / 8);
    }
  }
}

// Sorts the 2^bits entries from `start`. Going depth first keeps most rounds in the cache.
inline void Sort(Entries all, int64_t start, int bits) {
  const int64_t span = int64_t{1} << bits;
  if (bits == 3) return Rounds<8, true, true>(all, start, 8);
  Sort(all, start, bits - 1);
  if (start + span / 2 >= all.size) return;
  Sort(all, start + span / 2, bits - 1);
  const int rounds = (bits - 1) % 3 + 1;
  (rounds == 1   ? Rounds<2, true>
   : rounds == 2 ? Rounds<4, true>
                 : Rounds<8, true>)(all, start, span);
  Clean(all, start, start + span, span >> rounds);
}

// Sorts the n thresholds and m values as one list, whose rows are numbered in that order.
inline Entries SortTogether(const Floats* t, int64_t n, const Floats* b, int64_t m, Entry* out) {
  for (int64_t i = 0; i < n + m; ++i) out[i] = {i < n ? t[i] : b[i - n], Counts{} + int32_t(i)};
  out[n + m] = {Floats{} + kInfinity, Counts{}};
  int bits = 3;
  while (int64_t{1} << bits < n + m) ++bits;
  Sort({out, n + m}, 0, bits);
  return {out, n + m};
}

// The mean of relu(b - t). The gap between two neighbours counts once for each threshold below it
// and value above it, so no term is negative.
inline Floats MeanOfGaps(Entries sorted, int32_t n, float scale) {
  Counts below = {}, above = Counts{} + int32_t(sorted.size - n);
  Floats total = {}, run = {};
  for (int64_t i = 1; i < sorted.size; ++i) {
    const Entry& last = sorted.first[i - 1];
    below = last.row < n ? below + 1 : below;
    above = last.row < n ? above : above - 1;
    run += (sorted.first[i].key - last.key) * (ToFloats(below) * ToFloats(above) * scale);
    if (i % kRun == 0) total += run, run = Floats{};
  }
  return total + run;
}

// Counts the values above each threshold, and the thresholds below each value. Equal keys lie in
// any order, so each takes the count from the edge of their run. The pass down leaves its
// counts in place of the keys.
inline void CountSorted(Entries sorted, int32_t n, Counts* t_counts, Counts* b_counts) {
  constexpr int32_t kEndOfRun = std::numeric_limits<int32_t>::min();
  Counts seen = {}, count = {};
  Floats last = Floats{} + kInfinity;
  for (int64_t i = sorted.size; i-- > 0;) {
    Entry& entry = sorted.first[i];
    const Counts fresh = entry.key != last;
    count = fresh ? seen : count;
    seen = entry.row < n ? seen : seen + 1;
    last = entry.key;
    entry.key = (Floats)(fresh ? count | kEndOfRun : count);
  }
  seen = count = Counts{};
  const int32_t skip = b_counts - t_counts - n;
  int32_t* const out = reinterpret_cast<int32_t*>(t_counts);
  for (int64_t i = 0; i < sorted.size; ++i) {
    const Counts row = sorted.first[i].row, marked = (Counts)sorted.first[i].key;
    const Counts result = row < n ? marked & ~kEndOfRun : count, place = row < n ? row : row + skip;
    seen = row < n ? seen + 1 : seen;
    count = marked < 0 ? seen : count;
    int32_t results[kLanes];
    uint32_t places[kLanes];
    std::memcpy(results, &result, sizeof result);
    std::memcpy(places, &place, sizeof place);
    asm("" : "+m"(results), "+m"(places));  // Loads are quicker than taking lanes from a register.
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes; ++lane)
      out[size_t{places[lane]} * kLanes + lane] = results[lane];
  }
}
