// Runs CUDA kernels on the host, a fiber per thread. It proves logic, never speed.
#pragma once

#include <cstddef>
#include <functional>

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace cuda_host {

constexpr int kLanes = 32;

// Where in the source a thread waits.
struct Site {
  const char* file;
  int line;
  static constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

// Runs `kernel` once per thread. Blocks, warps and lanes run in shuffled order, and each runs as
// far ahead of the others as barriers allow. Throws std::runtime_error on a deadlock, on threads
// that meet at different barriers, and on a write past the end of shared memory.
void launch(dim3 grid, dim3 block, size_t shared_bytes, const std::function<void()>& kernel);

// The block's shared memory. It starts as 0xFF bytes: NaN as a float, -1 as an integer.
void* shared_memory();

// Returns whether any thread of the block voted true.
bool block_barrier(bool vote, Site site);

// Waits for all 32 lanes, then calls `combine` once with each lane's `slot`.
void warp_collective(void* slot, void (*combine)(void* const* slots), Site site);

// Poisons 16 bytes of shared memory now, and fills them only when this thread waits for its copies.
void start_copy(void* to, const void* from);
void finish_copies();

}  // namespace cuda_host
