#include <algorithm>
#include <vector>

#include "graph_builder.h"
#include "random/family.h"

namespace cuda_programs {
namespace {

class GraphFamily : public Family {
 public:
  using Family::Family;

  void Call() override {
    const std::size_t choice = world_.Below(100);
    if (choice < 25 || graphs_.empty()) {
      if (graphs_.size() <= world_.Below(6)) {
        graphs_.push_back(world_.OneIn(2) ? Capture() : Build());
        InstantiateSomehow(graphs_.back());
      } else {
        Destroy(world_.Take(graphs_));
      }
    } else if (choice < 55) {
      Launch(world_.Pick(graphs_));
    } else if (choice < 60) {
      const auto [stream, per_thread] = world_.AnyStream();
      const auto upload = per_thread ? cuda_.cuGraphUpload_ptsz : cuda_.cuGraphUpload;
      Fitted(upload(world_.Pick(graphs_).executable, stream));
    } else if (choice < 70) {
      Expect(cuda_.cuDeviceGraphMemTrim(world_.Device()));
    } else if (!live_.empty()) {
      Free(world_.Take(live_));
    }
  }

 private:
  struct Graph {
    CUgraph source = nullptr;  // Null once it is destroyed.
    CUgraphExec executable = nullptr;
    bool auto_free = false;
    std::vector<CUdeviceptr> unfreed;  // What a launch leaves live.
  };

  // Parallel branches only allocate, so no order of a launch has a higher peak than another.
  Graph Capture() {
    const World::Context& context = world_.Current();
    CUstream stream = world_.OneIn(3) ? CU_STREAM_PER_THREAD : context.stream;
    Graph graph;
    Expect(
        cuda_.cuStreamBeginCapture_v2(stream, static_cast<CUstreamCaptureMode>(world_.Below(3))));
    for (std::size_t count = world_.Below(10); count > 0; --count) {
      const std::size_t size_bytes = world_.Size();
      if (world_.Below(3) < graph.unfreed.size()) {
        Expect(cuda_.cuMemFreeAsync(world_.Take(graph.unfreed), stream));
      } else if (world_.OneIn(4)) {
        WaitForStream(cuda_, context.side_stream, stream, context.event);
        graph.unfreed.push_back(AllocateAsync(cuda_, size_bytes, context.side_stream));
        graph.unfreed.push_back(AllocateAsync(cuda_, world_.Size(), stream));
        WaitForStream(cuda_, stream, context.side_stream, context.event);
      } else if (world_.OneIn(3)) {
        graph.unfreed.push_back(
            AllocateFrom(cuda_, DefaultPool(cuda_, world_.Device()), size_bytes, stream));
      } else {
        graph.unfreed.push_back(AllocateAsync(cuda_, size_bytes, stream));
      }
    }
    graph.source = EndCapture(cuda_, stream);
    return graph;
  }

  Graph Build(int depth = 0) {
    GraphBuilder builder(cuda_);
    Graph graph;
    std::vector<CUdeviceptr> of_children;
    for (std::size_t count = world_.Below(10); count > 0; --count) {
      if (world_.Below(3) < graph.unfreed.size()) {
        builder.Free(world_.Take(graph.unfreed));
      } else if (world_.OneIn(4)) {
        builder.AddEmpty();
      } else if (depth < 2 && world_.OneIn(6)) {
        const Graph child = Build(depth + 1);
        builder.MoveIn(child.source);
        of_children.insert(of_children.end(), child.unfreed.begin(), child.unfreed.end());
      } else {
        const CUdevice device = world_.Device();
        graph.unfreed.push_back(builder.Allocate(world_.Size(), device));
      }
    }
    graph.unfreed.insert(graph.unfreed.end(), of_children.begin(), of_children.end());
    graph.source = builder.Graph();
    return graph;
  }

  void InstantiateSomehow(Graph& graph) {
    const std::size_t choice = world_.Below(6);
    graph.auto_free = choice >= 2 && world_.OneIn(2);
    CUDA_GRAPH_INSTANTIATE_PARAMS parameters{};
    parameters.flags = graph.auto_free ? kAutoFree : 0;
    if (choice < 2) {
      const auto instantiate = choice == 0 ? cuda_.cuGraphInstantiate : cuda_.cuGraphInstantiate_v2;
      Expect(instantiate(&graph.executable, graph.source, nullptr, nullptr, 0));
    } else if (choice < 4) {
      const auto instantiate = choice == 2 ? cuda_.cuGraphInstantiateWithParams
                                           : cuda_.cuGraphInstantiateWithParams_ptsz;
      Expect(instantiate(&graph.executable, graph.source, &parameters));
    } else {
      graph.executable = Instantiate(cuda_, graph.source, parameters.flags);
    }
    if (world_.OneIn(2)) Expect(cuda_.cuGraphDestroy(std::exchange(graph.source, nullptr)));
  }

  void Launch(const Graph& graph) {
    const auto is_its_own = [&](CUdeviceptr pointer) {
      return std::ranges::count(graph.unfreed, pointer) != 0;
    };
    const auto [stream, per_thread] = world_.AnyStream();
    const CUresult result =
        (per_thread ? cuda_.cuGraphLaunch_ptsz : cuda_.cuGraphLaunch)(graph.executable, stream);
    if (!graph.auto_free && std::ranges::any_of(live_, is_its_own)) {
      Expect(result, CUDA_ERROR_INVALID_VALUE);
    } else if (Fitted(result)) {
      std::erase_if(live_, is_its_own);
      live_.insert(live_.end(), graph.unfreed.begin(), graph.unfreed.end());
    }
  }

  void Free(CUdeviceptr pointer) {
    const std::size_t choice = world_.Below(3);
    if (choice == 0) {
      Expect(cuda_.cuMemFree_v2(pointer));
    } else if (choice == 1) {
      Expect(cuda_.cuMemFreeAsync(pointer, world_.AnyStream().handle));
    } else {
      GraphBuilder builder(cuda_);
      builder.Free(pointer);
      Graph graph;
      graph.source = builder.Graph();
      InstantiateSomehow(graph);
      Launch(graph);
      Destroy(graph);
    }
  }

  void Destroy(const Graph& graph) {
    Expect(cuda_.cuGraphExecDestroy(graph.executable));
    if (graph.source != nullptr) Expect(cuda_.cuGraphDestroy(graph.source));
  }

  std::vector<Graph> graphs_;
  std::vector<CUdeviceptr> live_;
};

}  // namespace

std::unique_ptr<Family> RandomGraphs(World& world) { return std::make_unique<GraphFamily>(world); }

}  // namespace cuda_programs
