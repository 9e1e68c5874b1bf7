// Spreads a kernel's tasks over a pool of threads, each with its own working memory.

#pragma once

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <functional>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

namespace smd {

constexpr int64_t kAlignment = 64;

// Floats from one row of a matrix in scratch to the next. An odd number of cache lines spreads a
// column over all of the cache's sets.
inline int64_t Stride(int64_t floats) { return ((floats + 15) / 16 | 1) * 16; }

// Working memory. A thread keeps a small block between calls, because fresh pages would cost a
// short call more than its arithmetic.
class Memory {
 public:
  ~Memory() { std::free(block_); }

  // Null if there is not enough.
  void* Take(int64_t bytes) {
    if (bytes > bytes_ || block_ == nullptr) {
      std::free(block_);
      if (posix_memalign(&block_, kAlignment, bytes + kAlignment) != 0) block_ = nullptr;
      bytes_ = bytes;
    }
    return block_;
  }

  void Release() {
    if (bytes_ > kKeptBytes) std::free(std::exchange(block_, nullptr));
  }

 private:
  static constexpr int64_t kKeptBytes = 8 << 20;
  void* block_ = nullptr;
  int64_t bytes_ = 0;
};

// Threads claim shares of the tasks, in order, until none is left.
struct Job {
  using Run = std::function<void(int64_t begin, int64_t end, void* scratch)>;
  using Prepare = std::function<void(void* scratch)>;
  Run run;
  Prepare prepare;  // If there is one, each thread calls it before its first share.
  int64_t tasks, share, scratch_bytes;
  std::atomic<int64_t> claimed{0}, finished{0};

  // Returns false, having claimed nothing, if there is no memory for the scratch.
  bool Work() {
    if (claimed.load() >= tasks) return true;
    thread_local Memory memory;
    void* const scratch = memory.Take(scratch_bytes);
    if (scratch == nullptr) return false;
    bool prepared = !prepare;
    for (int64_t begin; (begin = claimed.fetch_add(share)) < tasks;) {
      if (!std::exchange(prepared, true)) prepare(scratch);
      const int64_t end = std::min(begin + share, tasks);
      run(begin, end, scratch);
      finished.fetch_add(end - begin);
    }
    memory.Release();
    return true;
  }
};

// A pool whose threads last for one call.
struct Threads {
  int64_t count;
  std::vector<std::thread> started;

  int64_t num_threads() const { return count; }
  void Schedule(std::function<void()> work) try {
    started.emplace_back(std::move(work));
  } catch (const std::exception&) {  // Fewer threads will do.
  }
  ~Threads() {
    for (std::thread& thread : started) thread.join();
  }
};

// Returns false if memory ran out. `Pool` is XLA's thread pool, or has the same two methods.
template <typename Pool>
bool Spread(Pool& pool, int64_t tasks, int64_t share, int64_t scratch_bytes, Job::Run run,
            Job::Prepare prepare = {}) {
  // Shared, because a thread may start after the job is done and this call has returned.
  const auto job = std::make_shared<Job>();
  job->run = std::move(run);
  job->prepare = std::move(prepare);
  job->tasks = tasks;
  job->share = share;
  job->scratch_bytes = scratch_bytes;
  const int64_t threads = std::min(pool.num_threads(), (tasks + share - 1) / share);
  for (int64_t i = 1; i < threads; ++i) pool.Schedule([job] { job->Work(); });
  const bool worked = job->Work();
  // Only shares that are already running are waited for, so a busy pool cannot deadlock us.
  const int64_t started = std::min(job->claimed.exchange(tasks), tasks);
  while (job->finished.load() < started) std::this_thread::yield();
  return worked;
}

// Runs `parts` tasks that each write `floats` of partial sums, then as many that add those up.
template <typename Pool, typename Part, typename Sum>
bool SpreadAndSum(Pool& pool, int64_t parts, int64_t floats, int64_t scratch_bytes, Part part,
                  Sum sum, Job::Prepare prepare = {}) {
  thread_local Memory memory;
  float* const sums = static_cast<float*>(memory.Take(parts * floats * sizeof(float)));
  if (sums == nullptr) return false;
  std::atomic<int64_t> done{0};
  const auto run = [&](int64_t task, int64_t, void* scratch) {
    if (task < parts) {
      part(task, sums + task * floats, scratch);
      done.fetch_add(1);
      if (parts > 1) return;
    }
    // Tasks are claimed in order, so the ones waited for are already running.
    while (done.load() < parts) std::this_thread::yield();
    sum(sums, task % parts);
  };
  const bool worked = Spread(pool, parts == 1 ? 1 : 2 * parts, 1, scratch_bytes, run, prepare);
  memory.Release();
  return worked;
}

}  // namespace smd
