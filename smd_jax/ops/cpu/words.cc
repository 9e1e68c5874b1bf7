// The pretrained model's forward pass on the CPU, a pair at a time and with no padding. It is
// called from inference/word_kernel.py, not by XLA, so it needs no compiling for each shape.

#include "words.h"

namespace smd {
#define SMD_KERNELS "word_pair.h"
#include "each_target.h"
}  // namespace smd

// As `smd_flow_stage`.
extern "C" __attribute__((visibility("default"))) bool smd_word_stage(
    const smd::WordProblem* problem, int stage, const char* instructions, int threads) {
  using namespace smd;
  const int target = FindTarget(instructions);
  return RunStage(*problem, stage, threads, SMD_PICK(target, PrepareWords),
                  SMD_PICK(target, CompareWords));
}
