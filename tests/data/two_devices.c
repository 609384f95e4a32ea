// The program that `devices-1/` is a recording of. README.md works out its figures.

#include <cuda.h>
#include <stdlib.h>
#include <truepeak.h>

#define MIB ((size_t)1 << 20)

static void Require(CUresult result) {
  if (result != CUDA_SUCCESS) abort();
}

static CUdeviceptr Allocate(CUcontext context, size_t size_bytes) {
  CUdeviceptr block = 0;
  Require(cuCtxSetCurrent(context));
  Require(cuMemAlloc(&block, size_bytes));
  return block;
}

// A graph that allocates a temporary and frees it again.
static CUgraphExec CaptureGraph(CUstream stream, size_t size_bytes) {
  CUdeviceptr temporary = 0;
  CUgraph graph = NULL;
  CUgraphExec executable = NULL;
  Require(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  Require(cuMemAllocAsync(&temporary, size_bytes, stream));
  Require(cuMemFreeAsync(temporary, stream));
  Require(cuStreamEndCapture(stream, &graph));
  Require(cuGraphInstantiate(&executable, graph, 0));
  return executable;
}

int main(void) {
  static const int pool = 0;
  CUcontext contexts[2];
  CUstream stream = NULL;
  Require(cuInit(0));
  for (int device = 0; device < 2; ++device) {
    Require(cuDevicePrimaryCtxRetain(&contexts[device], device));
  }
  const char* slab = (const char*)Allocate(contexts[0], 256 * MIB);
  truepeak_scope_push("model");
  truepeak_pool_alloc(&pool, slab, 32 * MIB);
  Allocate(contexts[1], 8 * MIB);
  truepeak_scope_pop();
  Require(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  CUgraphExec graph = CaptureGraph(stream, 64 * MIB);

  for (size_t step = 0; step < 4; ++step) {
    truepeak_step_begin("train");
    truepeak_scope_push("model");
    truepeak_scope_push("activations");
    truepeak_pool_alloc(&pool, slab + 128 * MIB, (step + 1) * 16 * MIB);
    truepeak_scope_pop();
    truepeak_scope_pop();
    truepeak_scope_push("history");
    truepeak_pool_alloc(&pool, slab + (32 + 2 * step) * MIB, 2 * MIB);
    truepeak_scope_pop();
    truepeak_pool_free(&pool, slab + 128 * MIB);
    Require(cuGraphLaunch(graph, stream));
    Require(cuStreamSynchronize(stream));
    truepeak_step_end();
  }
  return 0;
}
