// As much of CUDA as the kernels use, for a plain C++ compiler.
//
// Blocks run one after another. Each thread of a block is a coroutine that runs alone until it
// meets a barrier, so a missing barrier shows as a wrong result. Successive blocks take their
// threads in opposite orders.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <ucontext.h>
#include <vector>

#define __global__
#define __device__
#define __shared__ static
using std::min;

struct alignas(16) float4 { float x, y, z, w; };
static struct { unsigned x, y, z; } threadIdx, blockIdx, blockDim;

inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
inline unsigned __float2uint_rn(float x) { return __builtin_lrintf(x); }
inline int __float_as_int(float x) { int bits; memcpy(&bits, &x, 4); return bits; }
template <class T> T exchange(T* at, T value) { std::swap(*at, value); return value; }
template <class T> T atomicAdd(T* at, T x) { return exchange(at, *at + x); }
template <class T> T atomicMin(T* at, T x) { return exchange(at, std::min(*at, x)); }
template <class T> T atomicMax(T* at, T x) { return exchange(at, std::max(*at, x)); }
template <class T> T atomicCAS(T* at, T old, T x) { return exchange(at, *at == old ? x : *at); }

struct Thread { ucontext_t context; char stack[1 << 15]; int barrier; };
static std::vector<Thread> threads;
static ucontext_t scheduler;
static std::function<void()> kernel;
static int votes, last_votes;

// A barrier is known by its line, so that threads at different ones are noticed.
inline int barrier(int line, int vote) {
  Thread& own = threads[threadIdx.x];
  own.barrier = line;
  votes |= vote;
  swapcontext(&own.context, &scheduler);
  return last_votes;
}
#define __syncthreads() barrier(__LINE__, 0)
#define __syncthreads_or(vote) barrier(__LINE__, vote)

static void run_thread() {
  kernel();
  threads[threadIdx.x].barrier = 0;
}

static bool run_block(bool backwards) {
  for (Thread& thread : threads) {
    thread.context.uc_stack = {thread.stack, 0, sizeof thread.stack};
    thread.context.uc_link = &scheduler;
    makecontext(&thread.context, run_thread, 0);
  }
  do {
    for (unsigned at = 0; at < blockDim.x; at++) {
      threadIdx.x = backwards ? blockDim.x - 1 - at : at;
      swapcontext(&scheduler, &threads[threadIdx.x].context);
    }
    last_votes = exchange(&votes, 0);
    for (Thread& thread : threads) {
      if (thread.barrier != threads[0].barrier) return false;
    }
  } while (threads[0].barrier);
  return true;
}

// Returns whether the threads of every block met the same barriers.
static bool launch(const unsigned* shape, std::function<void()> body) {
  kernel = body;
  threads.resize(blockDim.x = shape[3]);
  for (Thread& thread : threads) getcontext(&thread.context);
  for (blockIdx.z = 0; blockIdx.z < shape[2]; blockIdx.z++)
    for (blockIdx.y = 0; blockIdx.y < shape[1]; blockIdx.y++)
      for (blockIdx.x = 0; blockIdx.x < shape[0]; blockIdx.x++)
        if (!run_block((blockIdx.x + blockIdx.z) % 2)) return false;
  return true;
}
