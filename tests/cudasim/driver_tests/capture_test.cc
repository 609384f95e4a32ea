#include <array>
#include <functional>
#include <thread>

#include "driver_tests/fixture.h"

namespace cudasim {
namespace {

class Capture : public Driver {
 protected:
  void SetUp() override {
    Driver::SetUp();
    stream_ = CreateStream();
  }

  [[nodiscard]] CUstream Origin() const { return stream_; }

  void Begin(CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL) const {
    ASSERT_OK(cuStreamBeginCapture_v2(stream_, mode));
  }

  [[nodiscard]] CUresult End() const {
    CUgraph graph = nullptr;
    const CUresult result = cuStreamEndCapture(stream_, &graph);
    EXPECT_EQ(graph != nullptr, result == CUDA_SUCCESS);
    if (graph != nullptr) {
      EXPECT_OK(cuGraphDestroy(graph));
    }
    return result;
  }

 private:
  CUstream stream_ = nullptr;
};

CUstreamCaptureStatus StatusOf(CUstream stream) {
  CUstreamCaptureStatus status{};
  EXPECT_OK(cuStreamIsCapturing(stream, &status));
  return status;
}

CUresult TryToAllocate() {
  CUdeviceptr pointer = 0;
  return cuMemAlloc_v2(&pointer, 1);
}

void MakeWait(CUstream waiting, CUstream awaited, CUresult expected = CUDA_SUCCESS) {
  CUevent event = CreateEvent();
  ASSERT_OK(cuEventRecord(event, awaited));
  EXPECT_EQ(cuStreamWaitEvent(waiting, event, 0), expected);
}

TEST_F(Capture, ACapturedAllocationIsOnlyANode) {
  const CUdeviceptr from_pool = AllocateAsync(5);
  Begin();
  EXPECT_EQ(StatusOf(Origin()), CU_STREAM_CAPTURE_STATUS_ACTIVE);
  ASSERT_OK(cuMemFreeAsync(AllocateAsync(100, Origin()), Origin()));
  EXPECT_EQ(cuMemFreeAsync(from_pool, Origin()), CUDA_ERROR_INVALID_VALUE);
  ASSERT_OK(End());
  EXPECT_EQ(StatusOf(Origin()), CU_STREAM_CAPTURE_STATUS_NONE);
  EXPECT_EQ(cudasim_usage(0, Kind::kAllocated), (Usage{0, 5, 5}));
  ASSERT_OK(cuMemFree_v2(from_pool));
}

TEST_F(Capture, WaitingForCapturedWorkInvalidatesItInEveryMode) {
  CUevent event = CreateEvent();
  const std::array<std::function<CUresult()>, 5> waits = {
      [&] { return cuStreamSynchronize(Origin()); }, [&] { return cuStreamQuery(Origin()); },
      [&] { return cuEventSynchronize(event); }, [&] { return cuEventQuery(event); },
      [] { return cuCtxSynchronize(); }};
  for (const auto& wait : waits) {
    Begin(CU_STREAM_CAPTURE_MODE_RELAXED);
    ASSERT_OK(cuEventRecord(event, Origin()));
    EXPECT_NE(wait(), CUDA_SUCCESS);
    EXPECT_EQ(StatusOf(Origin()), CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    EXPECT_EQ(cuEventRecord(event, Origin()), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    EXPECT_EQ(End(), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  }
}

TEST_F(Capture, TheModesDecideWhoMayMakeAnUnsafeCall) {
  constexpr auto kGlobal = CU_STREAM_CAPTURE_MODE_GLOBAL;
  constexpr auto kLocal = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
  constexpr auto kRelaxed = CU_STREAM_CAPTURE_MODE_RELAXED;
  struct Case {
    CUstreamCaptureMode capture;
    CUstreamCaptureMode caller;
    bool same_thread;
    bool permitted;
  };
  for (const Case& test :
       {Case{kGlobal, kGlobal, true, false}, Case{kGlobal, kGlobal, false, false},
        Case{kGlobal, kLocal, true, false}, Case{kGlobal, kLocal, false, true},
        Case{kGlobal, kRelaxed, true, true}, Case{kLocal, kGlobal, true, false},
        Case{kLocal, kGlobal, false, true}, Case{kRelaxed, kGlobal, true, true}}) {
    const auto call = [&] {
      CUstreamCaptureMode mode = test.caller;
      ASSERT_OK(cuCtxSetCurrent(FirstContext()));
      ASSERT_OK(cuThreadExchangeStreamCaptureMode(&mode));
      EXPECT_EQ(mode, kGlobal);
      EXPECT_EQ(TryToAllocate(),
                test.permitted ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
      ASSERT_OK(cuThreadExchangeStreamCaptureMode(&mode));
    };
    Begin(test.capture);
    test.same_thread ? call() : std::thread(call).join();
    EXPECT_EQ(End(), test.permitted ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  }
}

TEST_F(Capture, ABlockingStreamsCaptureMakesTheLegacyStreamUnusable) {
  EXPECT_EQ(cuStreamBeginCapture(CU_STREAM_LEGACY), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  Begin();
  CUstreamCaptureStatus status{};
  EXPECT_EQ(cuStreamIsCapturing(nullptr, &status), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  EXPECT_OK(cuStreamIsCapturing_ptsz(nullptr, &status));
  EXPECT_EQ(StatusOf(Origin()), CU_STREAM_CAPTURE_STATUS_ACTIVE);
  CUdeviceptr pointer = 0;
  EXPECT_EQ(cuMemAllocAsync(&pointer, 1, nullptr), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  EXPECT_EQ(End(), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

TEST_F(Capture, AForkedStreamMustJoin) {
  CUstream side = CreateStream();
  for (const bool join : {true, false}) {
    Begin();
    MakeWait(side, Origin());
    EXPECT_EQ(StatusOf(side), CU_STREAM_CAPTURE_STATUS_ACTIVE);
    AllocateAsync(1, side);
    if (join) MakeWait(Origin(), side);
    EXPECT_EQ(End(), join ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    EXPECT_EQ(StatusOf(side), CU_STREAM_CAPTURE_STATUS_NONE);
  }
}

TEST_F(Capture, NoDependencyLeadsOutOfACapture) {
  CUstream other = CreateStream();
  Begin();
  MakeWait(Origin(), other, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  EXPECT_EQ(End(), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  Begin();
  ASSERT_OK(cuStreamBeginCapture(other));
  MakeWait(Origin(), other, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  EXPECT_EQ(End(), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  ASSERT_OK(cuStreamDestroy_v2(other));
  EXPECT_OK(TryToAllocate());
}

TEST_F(Capture, OnlyARelaxedCaptureMayEndOnAnotherThread) {
  Begin();
  std::thread([&] { EXPECT_EQ(End(), CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD); }).join();
  EXPECT_OK(End());
  Begin(CU_STREAM_CAPTURE_MODE_RELAXED);
  std::thread([&] { EXPECT_OK(End()); }).join();
}

}  // namespace
}  // namespace cudasim
