// How the words of two texts match. It follows models/word_features.py. Part of word_pair.h.
//
// A text's own words lie along the lanes and the other text's are looped over, so nothing has to be
// summed across lanes. Lanes past a text's end hold finite values that nothing reads.

typedef int32_t UnalignedCounts __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));

inline Counts At(const int32_t* x) { return *reinterpret_cast<const UnalignedCounts*>(x); }
inline Floats Abs(Floats x) { return Max(x, -x); }
inline Floats OneIf(Counts chosen) { return chosen ? Floats{} + 1 : Floats{}; }

inline bool Any(Counts chosen) {
  uint64_t parts[kLanes / 2], any = 0;
  std::memcpy(parts, &chosen, sizeof chosen);
  for (const uint64_t part : parts) any |= part;
  return any;
}

inline Floats Places(int64_t first) {
  Floats places;
  for (int lane = 0; lane < kLanes; ++lane) places[lane] = lane;
  return places + static_cast<float>(first);
}

struct WordText {
  int64_t size, room, stride;  // A row has `room` lanes, and then zeros up to `stride`.
  int64_t first;               // Where its words start in arrays that hold both texts.
  int32_t *ids, *words;
  const int32_t* kinds;
  // Rows. Those before `best` and `met` end in zeros, so these two can be read one place early.
  float *mass, *best, *met, *joined, *received;
  float *cosines, *spellings, *likeness, *support, *flow;  // [the other's size, stride]
  float* matches;                                          // [kMatches, stride]
  float *mean, mean_length;
  float *pooling, *learnt_mass;  // The masses that pool the comparisons, and the vectors.
  float* learnt_mean;            // A direction, and then the length that it had.
};

inline const float* Record(const WordProblem& p, int32_t id) {
  return p.records + id * (p.width + kPad);
}

// The direction of the words' directions, summed by `mass`. Returns the length of that sum.
inline float Mean(const WordProblem& p, const WordText& x, const float* mass, float* mean) {
  for (int64_t d = 0; d < p.width; d += kLanes) {
    Floats sum = {};
    for (int64_t i = 0; i < x.size; ++i) sum += mass[i] * At(Record(p, x.ids[i]) + d);
    At(mean + d) = sum;
  }
  const float length = Length(mean, p.width);
  for (int64_t d = 0; d < p.width; d += kLanes) At(mean + d) *= 1 / length;
  return length;
}

// Takes the memory of a text of n words, and writes nothing.
template <typename Memory>
inline WordText PlaceText(const WordProblem& p, int64_t n, int64_t other_size, Memory& memory) {
  WordText x = {n, Padded(n), Padded(n) + kPad};
  x.ids = reinterpret_cast<int32_t*>(memory.Take(2 * x.room)), x.words = x.ids + x.room;
  x.mass = memory.Take(5 * x.stride), x.best = x.mass + x.stride, x.met = x.best + x.stride;
  x.joined = x.met + x.stride, x.received = x.joined + x.stride;
  const int64_t grid = other_size * x.stride;
  x.cosines = memory.Take(2 * grid), x.spellings = x.cosines + grid;
  x.likeness = memory.Take(grid + 3 * x.stride) + 2 * x.stride;  // With zeros on every side.
  x.support = memory.Take(grid), x.flow = memory.Take(grid);
  x.matches = memory.Take(kMatches * x.stride), x.mean = memory.Take(p.width);
  x.pooling = memory.Take(2 * x.room), x.learnt_mass = x.pooling + x.room;
  x.learnt_mean = memory.Take(p.width + 1);
  return x;
}

// The text's tokens lie from `start` on.
inline void ReadWords(const WordProblem& p, int64_t start, int64_t other_size, WordText& x) {
  const int64_t n = x.size, grid = other_size * x.stride;
  std::fill_n(x.ids, 2 * x.room, 0), std::fill_n(x.mass, 5 * x.stride, 0.0f);
  std::fill_n(x.cosines, 2 * grid, 0.0f);
  std::fill_n(x.likeness - 2 * x.stride, grid + 3 * x.stride, 0.0f);
  std::copy_n(p.ids + start, n, x.ids), std::copy_n(p.words + start, n, x.words);
  x.kinds = p.kinds + start;
  float total = 0;
  for (int64_t i = 0; i < n; ++i) total += x.mass[i] = Record(p, x.ids[i])[p.width + kTraits + 1];
  for (int64_t i = 0; i < n; ++i) x.mass[i] /= std::max(total, 1e-6f);
  x.mean_length = Mean(p, x, x.mass, x.mean);
}

// Writes the product of each word's row with each of the other text's to both texts' grids.
template <typename Row>
inline void AllProducts(const WordText& a, const WordText& b, Row row, int64_t width, float* of_a,
                        float* of_b, float* turned) {
  Transpose([&](int64_t i) { return row(a, i); }, a.size, width, turned, a.room);
  MultiplyEach(
      b.size, [&](int64_t j) { return row(b, j); }, 1, width, turned, a.room, a.size,
      RowsOf(kZeros, 0), RowsOf(of_a, a.stride));
  Transpose(RowsOf(of_a, a.stride), b.size, a.size, of_b, b.stride);
}

// Gives a likeness of 1 to each run of x's words that spells one of y's.
inline void MarkJoined(const WordProblem& p, const WordText& x, const WordText& y) {
  for (int64_t first = 0; first < x.size; ++first) {
    if (x.kinds[first] & kPunctuation) continue;
    uint32_t run = x.words[first];
    for (int64_t last = first + 1; last < std::min(first + kLongestRun, x.size); ++last) {
      if (x.kinds[last] & kPunctuation) continue;
      run = run * p.powers[x.kinds[last] >> kLengthShift & 255] + x.words[last];
      Counts found = {};
      for (int64_t j = 0; j < y.size; j += kLanes) found |= At(y.words + j) == int32_t(run);
      if (!Any(found)) continue;
      for (int64_t j = 0; j < y.size; ++j) {
        for (int64_t i = first; i <= last && y.words[j] == int32_t(run); ++i) {
          x.likeness[j * x.stride + i] = y.likeness[i * y.stride + j] = x.joined[i] = y.joined[j] =
              1;
        }
      }
    }
  }
}

// Each lane's softmax over the rows of `grid`, in place.
inline void SoftmaxDown(float* grid, int64_t rows, int64_t stride) {
  float* const end = grid + rows * stride;
  Floats top = At(grid), sum = {};
  for (float* at = grid; at != end; at += stride) top = Max(top, At(at));
  for (float* at = grid; at != end; at += stride) sum += At(at) = Exp(At(at) - top);
  const Floats share = 1 / sum;
  for (float* at = grid; at != end; at += stride) At(at) *= share;
}

inline Unaligned& Match(const WordText& x, int feature, int64_t i) {
  return At(x.matches + feature * x.stride + i);
}

// Fills x's grids, with its partners in `flow`, and the matches that need no more of y than that.
inline void FindPartners(const WordText& x, const WordText& y) {
  for (int64_t i = 0; i < x.size; i += kLanes) {
    const Floats real = OneIf(Places(i) < static_cast<float>(x.size));
    Floats best = {}, cosine = {}, spelling = {}, exact = {}, found = {}, repeats = {},
           to_mean = {};
    for (int64_t j = 0, at = i; j < y.size; ++j, at += x.stride) {
      const Floats meant = At(x.cosines + at), letters = Max(At(x.spellings + at), Floats{});
      const Floats spelt = At(x.spellings + at) = letters * letters;
      const Counts same = At(x.words + i) == y.words[j];
      const Counts equal = same | (At(x.likeness + at) > 0);
      best = Max(best, At(x.likeness + at) = real * (equal ? Floats{} + 1 : Max(meant, spelt)));
      cosine = Max(cosine, meant), spelling = Max(spelling, spelt), to_mean += y.mass[j] * meant;
      exact = Max(exact, OneIf(At(x.ids + i) == y.ids[j])), found += OneIf(same);
    }
    for (int64_t k = 0; k < x.size; ++k) repeats += OneIf(At(x.words + i) == x.words[k]);
    Match(x, 0, i) = At(x.best + i) = best, Match(x, 1, i) = cosine, Match(x, 2, i) = spelling;
    Match(x, 7, i) = to_mean / y.mean_length, Match(x, 12, i) = exact;
    Match(x, 13, i) = Min(found / Max(repeats, Floats{} + 1), Floats{} + 1);
    Match(x, 14, i) = At(x.joined + i);
  }
  for (int64_t i = 0; i < x.size; i += kLanes) {
    const Floats real = OneIf(Places(i) < static_cast<float>(x.size));
    for (int64_t j = 0, at = i; j < y.size; ++j, at += x.stride) {
      const float* likeness = x.likeness + at;
      const Floats support = At(likeness - x.stride - 1) + At(likeness + x.stride + 1);
      At(x.support + at) = support, At(x.flow + at) = kSharpness * (At(likeness) + support / 4);
    }
    SoftmaxDown(x.flow + i, y.size, x.stride);
    Floats met = {}, support = {};
    for (int64_t j = 0, at = i; j < y.size; ++j, at += x.stride) {
      const Floats partners = At(x.flow + at);
      met += partners * static_cast<float>(j), support += partners * At(x.support + at);
      y.received[j] += Fold<false>(partners * real);
    }
    At(x.met + i) = met, Match(x, 3, i) = support / 2;
  }
}

// The other matches, once both texts have their partners.
inline void FinishMatches(const WordProblem& p, const WordText& x, const WordText& y) {
  for (int64_t i = 0; i < x.size; i += kLanes) {
    const Floats best = At(x.best + i), met = At(x.met + i), places = Places(i);
    Floats of_partners = {}, crossed = {};
    for (int64_t j = 0; j < y.size; ++j) of_partners += At(x.flow + j * x.stride + i) * y.best[j];
    for (int64_t k = 0; k < x.size; ++k) {
      const Floats ahead = places < static_cast<float>(k) ? met - x.met[k] : x.met[k] - met;
      crossed += Min(Max(ahead, Floats{}), Floats{} + 1) * (x.best[k] * x.mass[k]);
    }
    const Floats step = (met - At(x.met + i - 1) - 1) / 2;
    const Floats jump = best * At(x.best + i - 1) * step / (1 + Abs(step));
    const Floats place = (places + 0.5f) / static_cast<float>(x.size);
    Match(x, 4, i) = Min(At(x.received + i), Floats{} + 2) / 2;
    Match(x, 5, i) = best - of_partners, Match(x, 6, i) = Floats{};
    Match(x, 8, i) = best * ((met + 0.5f) / static_cast<float>(y.size) - place);
    Match(x, 9, i) = jump, Match(x, 10, i) = Abs(jump), Match(x, 11, i) = 2 * best * crossed;
    Match(x, 15, i) = place;
    for (int64_t k = i; k < std::min(i + kLanes, x.size); ++k) {
      x.matches[6 * x.stride + k] = Dot(Record(p, x.ids[k]), x.mean, p.width);
    }
    for (int feature = 0; feature < kMatches; ++feature) Match(x, feature, i) *= 2;
  }
}

inline void FindMatches(const WordProblem& p, const WordText& a, const WordText& b, float* turned) {
  const auto direction = [&](const WordText& x, int64_t i) { return Record(p, x.ids[i]); };
  const auto spelling = [&](const WordText& x, int64_t i) {
    return p.states + x.ids[i] * (p.size + kSpelling + kTraits) + p.size;
  };
  AllProducts(a, b, direction, p.width, a.cosines, b.cosines, turned);
  AllProducts(a, b, spelling, kSpelling, a.spellings, b.spellings, turned);
  MarkJoined(p, a, b), MarkJoined(p, b, a);
  FindPartners(a, b), FindPartners(b, a);
  FinishMatches(p, a, b), FinishMatches(p, b, a);
}
