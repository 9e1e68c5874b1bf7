// Products of bytes on Intel's AMX, whose registers each hold 16 rows of 64 bytes.

#pragma once

#include <cstdint>

#include "targets.h"

#if defined(__x86_64__) && defined(__linux__) && defined(SMD_NEW_INSTRUCTIONS)
#define SMD_AMX
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace smd::amx {

constexpr int64_t kRows = 16, kTerms = 16, kColumns = 48;  // A term is four bytes.

#ifdef SMD_AMX

// Linux lets a process use the registers only once it has asked.
inline bool Available() {
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  static const bool granted = HasFeature(0, 3, 25) &&  // AMX-INT8
                              syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return granted;
}

// Gives this thread's registers their shapes.
inline void Begin() {
  static constexpr struct alignas(64) {
    uint8_t palette[16] = {1};
    uint16_t bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
    uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
  } kShapes;
  asm volatile("ldtilecfg %0" ::"m"(kShapes));
}

inline void End() { asm volatile("tilerelease"); }

// sums[kRows, kColumns] = unsigned a[kRows, terms] @ signed b[terms, kColumns], in whole kTerms.
inline void Multiply(const float* a, int64_t stride, const float* b, int64_t terms, void* sums) {
  asm volatile("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2");
  for (int64_t k = 0; k < terms; k += kTerms) {
    asm volatile(
        "tileloadd (%0,%1), %%tmm3;"
        "tileloadd (%2,%3), %%tmm4; tdpbusd %%tmm4, %%tmm3, %%tmm0;"
        "tileloadd 64(%2,%3), %%tmm5; tdpbusd %%tmm5, %%tmm3, %%tmm1;"
        "tileloadd 128(%2,%3), %%tmm6; tdpbusd %%tmm6, %%tmm3, %%tmm2" ::"r"(a + k),
        "r"(4 * stride), "r"(b + k * kColumns), "r"(4 * kColumns)
        : "memory");
  }
  asm volatile(
      "tilestored %%tmm0, (%0,%1); tilestored %%tmm1, 64(%0,%1); tilestored %%tmm2, 128(%0,%1)" ::"r"(
          sums),
      "r"(4 * kColumns)
      : "memory");
}

#else

inline bool Available() { return false; }

#endif

}  // namespace smd::amx
