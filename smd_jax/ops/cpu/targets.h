// The instruction sets: how code is compiled for each, and which of them this CPU has.

#pragma once

#include <strings.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <array>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <string_view>

// Templates will not do in place of including code once for each set: GCC fixes how vectors are
// compared where a function is defined, not where it is inlined.
#define SMD_PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define SMD_BEGIN_TARGET(set) \
  SMD_PRAGMA(clang attribute push(__attribute__((target(set))), apply_to = function))
#define SMD_END_TARGET SMD_PRAGMA(clang attribute pop)
#else
#define SMD_BEGIN_TARGET(set) SMD_PRAGMA(GCC push_options) SMD_PRAGMA(GCC target(set))
#define SMD_END_TARGET SMD_PRAGMA(GCC pop_options)
#endif

// Whether the assembler knows AMX and AVX-VNNI. Every Clang calls itself GCC 4.
#if __GNUC__ >= 12 || __clang_major__ >= 13
#define SMD_NEW_INSTRUCTIONS
#endif

namespace smd {

// The best comes first.
#if defined(__x86_64__)
constexpr const char* kTargets[] = {"avx512", "avx2", "baseline", nullptr};
constexpr int kBaselineRows = 4;
#define SMD_PICK(target, name) \
  (target == 0 ? avx512::name : target == 1 ? avx2::name : baseline::name)
inline bool Supports(int target) {
  if (target == 0) return __builtin_cpu_supports("avx512f");
  return target == 2 || (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"));
}
// A bit of CPUID's leaf 7. Clang's __builtin_cpu_supports may lack the newer ones.
inline bool HasFeature(unsigned subleaf, int word, int bit) {
  unsigned r[4];
  return __get_cpuid_count(7, subleaf, r, r + 1, r + 2, r + 3) && r[word] >> bit & 1;
}
#else
#ifdef __aarch64__
constexpr const char* kTargets[] = {"neon", nullptr};
constexpr int kBaselineRows = 8;
#else
constexpr const char* kTargets[] = {"baseline", nullptr};
constexpr int kBaselineRows = 4;
#endif
#define SMD_PICK(target, name) baseline::name
inline bool Supports(int) { return true; }
#endif

// Whether it may be chosen: SMD_CPU_INSTRUCTIONS may name a set, to rule out the better ones.
inline bool Usable(int target) {
  static const int first = [] {
    const char* const limit = std::getenv("SMD_CPU_INSTRUCTIONS");
    for (int i = 0; limit && kTargets[i]; ++i) {
      if (strcasecmp(limit, kTargets[i]) == 0) return i;
    }
    return 0;
  }();
  return target >= first && Supports(target);
}

// An index into kTargets, or -1 if this CPU lacks these instructions.
inline int FindTarget(std::string_view instructions) {
  for (int i = 0; kTargets[i]; ++i) {
    if ((instructions == "best" || instructions == kTargets[i]) && Usable(i)) return i;
  }
  return -1;
}

}  // namespace smd
