// Fibers start with makecontext and then switch with _longjmp, which makes no system call. The
// fortified _longjmp refuses to change stacks.
#undef _FORTIFY_SOURCE

#include "emulator.h"

#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace cuda_host {
namespace {

constexpr unsigned kMaxThreads = 1024;
constexpr size_t kStackBytes = 64 << 10;
constexpr size_t kMaxSharedBytes = 99 << 10;  // The least of any supported GPU (sm_86).
constexpr size_t kGuardBytes = 1024;
constexpr size_t kCopyBytes = 16;
constexpr unsigned char kPoison = 0xFF;

enum class State { kReady, kAtCollective, kAtBarrier, kDone };

struct Fiber {
  jmp_buf context;
  std::unique_ptr<char[]> stack;  // Null until the fiber first runs.
  dim3 index;
  State state;
  Site site;
  bool vote;
  void* slot;
  void (*combine)(void* const*);
  std::vector<std::pair<void*, const void*>> copies;
};

std::mutex launch_mutex;
std::minstd_rand schedule;
Fiber fibers[kMaxThreads];
Fiber* current;
jmp_buf scheduler;
bool any_vote;
const std::function<void()>* current_kernel;
alignas(128) unsigned char shared[kMaxSharedBytes + kGuardBytes];
std::string removed_file;
int removed_line = 0;

void suspend(State state, Site site) {
  current->state = state;
  current->site = site;
  if (!_setjmp(current->context)) _longjmp(scheduler, 1);
}

void fiber_main() {
  while (true) {
    (*current_kernel)();
    suspend(State::kDone, {"the end of the kernel", 0});
  }
}

void resume(Fiber& fiber) {
  current = &fiber;
  threadIdx = fiber.index;
  if (_setjmp(scheduler)) return;
  if (current->stack) _longjmp(current->context, 1);
  current->stack.reset(new char[kStackBytes]);
  ucontext_t start;
  getcontext(&start);
  start.uc_stack.ss_sp = current->stack.get();
  start.uc_stack.ss_size = kStackBytes;
  start.uc_link = nullptr;
  makecontext(&start, fiber_main, 0);
  setcontext(&start);
}

[[noreturn]] void fail(const std::string& message) {
  for (Fiber& fiber : fibers) fiber.stack.reset();  // They stopped in the middle of the kernel.
  throw std::runtime_error("CUDA harness: " + message);
}

void require_same_site(const Fiber& a, const Fiber& b) {
  if (a.state == b.state && a.site.line == b.site.line) return;
  const auto name = [](Site site) { return site.file + (":" + std::to_string(site.line)); };
  fail("deadlock: one thread is at " + name(a.site) + " and another at " + name(b.site));
}

dim3 unflatten(uint64_t index, dim3 shape) {
  return dim3(index % shape.x, index / shape.x % shape.y, index / shape.x / shape.y);
}

std::vector<unsigned> shuffled(size_t count) {
  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), schedule);
  return order;
}

// Runs a warp until each of its lanes has ended or reached a block barrier.
void run_warp(Fiber* lanes) {
  while (true) {
    const unsigned first = schedule(), odd_step = schedule() | 1;
    for (unsigned i = 0; i < kLanes; ++i) {
      Fiber& lane = lanes[(first + i * odd_step) % kLanes];
      if (lane.state == State::kReady) resume(lane);
    }
    const auto collects = [](const Fiber& lane) { return lane.state == State::kAtCollective; };
    if (std::none_of(lanes, lanes + kLanes, collects)) return;
    void* slots[kLanes];
    for (int i = 0; i < kLanes; ++i) {
      require_same_site(lanes[0], lanes[i]);
      slots[i] = lanes[i].slot;
    }
    lanes[0].combine(slots);
    for (int i = 0; i < kLanes; ++i) lanes[i].state = State::kReady;
  }
}

void run_block(unsigned threads, size_t shared_bytes) {
  std::memset(shared, kPoison, shared_bytes + kGuardBytes);
  for (unsigned i = 0; i < threads; ++i) {
    fibers[i].index = unflatten(i, blockDim);
    fibers[i].state = State::kReady;
    fibers[i].copies.clear();
  }
  while (true) {
    for (unsigned warp : shuffled(threads / kLanes)) run_warp(fibers + warp * kLanes);
    if (std::all_of(fibers, fibers + threads, [](Fiber& f) { return f.state == State::kDone; }))
      break;
    for (unsigned i = 1; i < threads; ++i) require_same_site(fibers[0], fibers[i]);
    any_vote = std::any_of(fibers, fibers + threads, [](Fiber& f) { return f.vote; });
    for (unsigned i = 0; i < threads; ++i) fibers[i].state = State::kReady;
  }
  const unsigned char* guard = shared + shared_bytes;
  if (std::count(guard, guard + kGuardBytes, kPoison) != kGuardBytes)
    fail("a thread wrote past the end of shared memory");
}

}  // namespace

void launch(dim3 grid, dim3 block, size_t shared_bytes, const std::function<void()>& kernel) {
  const std::lock_guard<std::mutex> lock(launch_mutex);
  const unsigned threads = block.x * block.y * block.z;
  const uint64_t blocks = uint64_t{grid.x} * grid.y * grid.z;
  if (threads == 0 || threads > kMaxThreads || threads % kLanes) fail("invalid block size");
  if (blocks == 0 || grid.y > 65535 || grid.z > 65535) fail("invalid grid size");
  if (shared_bytes > kMaxSharedBytes) fail("too much shared memory");
  gridDim = grid;
  blockDim = block;
  current_kernel = &kernel;
  for (unsigned index : shuffled(blocks)) {
    blockIdx = unflatten(index, grid);
    run_block(threads, shared_bytes);
  }
}

void* shared_memory() { return shared; }

bool block_barrier(bool vote, Site site) {
  if (site.line == removed_line && std::strstr(site.file, removed_file.c_str())) return vote;
  current->vote = vote;
  suspend(State::kAtBarrier, site);
  return any_vote;
}

void warp_collective(void* slot, void (*combine)(void* const*), Site site) {
  current->slot = slot;
  current->combine = combine;
  suspend(State::kAtCollective, site);
}

void start_copy(void* to, const void* from) {
  std::memset(to, kPoison, kCopyBytes);
  current->copies.emplace_back(to, from);
}

void finish_copies() {
  for (const auto& [to, from] : current->copies) std::memcpy(to, from, kCopyBytes);
  current->copies.clear();
}

}  // namespace cuda_host

// Makes the __syncthreads() on one line of one file do nothing; line 0 restores it. The harness's
// own tests call this through ctypes.
extern "C" __attribute__((visibility("default"))) void cuda_host_remove_barrier(const char* file,
                                                                                int line) {
  cuda_host::removed_file = file;
  cuda_host::removed_line = line;
  cuda_host::schedule.seed();  // Whether a race shows must not depend on the tests that ran before.
}
