#include "interpose/nvidia/driver/graphs.h"

#include <algorithm>
#include <atomic>
#include <span>

#include "base/sys.h"
#include "interpose/nvidia/driver/captures.h"
#include "interpose/scopes/scopes.h"
#include "interpose/stacks/stacks.h"

namespace truepeak::cuda {
namespace {

constinit DriverCall<PFN_cuGraphGetNodes_v10000> get_nodes("cuGraphGetNodes");
constinit DriverCall<PFN_cuGraphGetEdges_v12030> get_edges("cuGraphGetEdges_v2");
constinit DriverCall<PFN_cuGraphGetEdges_v10000> get_edges_before_12_3("cuGraphGetEdges");
constinit DriverCall<PFN_cuGraphNodeGetType_v10000> get_type("cuGraphNodeGetType");
constinit DriverCall<PFN_cuGraphChildGraphNodeGetGraph_v10000> get_child(
    "cuGraphChildGraphNodeGetGraph");
constinit DriverCall<PFN_cuGraphMemAllocNodeGetParams_v11040> get_allocation(
    "cuGraphMemAllocNodeGetParams");
constinit DriverCall<PFN_cuGraphMemFreeNodeGetParams_v11040> get_free(
    "cuGraphMemFreeNodeGetParams");

constinit std::atomic<bool> any_graph_has_memory = false;

bool GraphsMatter() { return any_graph_has_memory || AnyBlockWasCaptured(); }

// A list that is kept out of the program's heap. It is empty if there is no memory for it.
template <typename Item>
class Scratch : public std::span<Item> {
 public:
  explicit Scratch(size_t count) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a node is a pointer.
    void* memory = count != 0 ? sys::MapMemory(count * sizeof(Item)) : nullptr;
    if (memory != nullptr) std::span<Item>::operator=({static_cast<Item*>(memory), count});
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (!this->empty()) sys::Call(SYS_munmap, this->data(), this->size_bytes());
  }
};

// Calls `visit(node, type)` for each node. False if a driver call fails or `visit` returns false.
bool ForEachNode(CUgraph graph, auto visit) {
  size_t count = 0;
  if (!get_nodes(graph, nullptr, &count)) return false;
  if (count == 0) return true;
  const Scratch<CUgraphNode> nodes(count);
  if (nodes.empty() || !get_nodes(graph, nodes.data(), &count)) return false;
  return std::ranges::all_of(nodes, [&](CUgraphNode node) {
    CUgraphNodeType type{};
    return get_type(node, &type) && visit(node, type);
  });
}

bool IsMemoryNode(CUgraphNodeType type) {
  return type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || type == CU_GRAPH_NODE_TYPE_MEM_FREE;
}

// Whether it is certain that neither the graph nor any child has a memory node.
bool HasNoMemoryNodes(CUgraph graph) {
  return ForEachNode(graph, [](CUgraphNode node, CUgraphNodeType type) {
    CUgraph child = nullptr;
    if (type != CU_GRAPH_NODE_TYPE_GRAPH) return !IsMemoryNode(type);
    return get_child(node, &child) && HasNoMemoryNodes(child);
  });
}

bool RecordMemoryNode(CUgraphExec executable, CUgraphNode node, CUgraphNodeType type) {
  const bool frees = type == CU_GRAPH_NODE_TYPE_MEM_FREE;
  CUDA_MEM_ALLOC_NODE_PARAMS block{};
  if (!(frees ? get_free(node, &block.dptr) : get_allocation(node, &block))) return false;
  const Place place =
      frees ? Place() : PlaceOf(block.poolProps.location, block.poolProps.allocType);
  if (place.memory != kDevice) return false;
  if (!frees) WatchGraphMemory(place.ordinal);
  EventMessage event(field::Event::kGraphNode);
  event.Uint(field::GraphNode::kGraph, AddressOf(executable))
      .Uint(field::GraphNode::kNode, AddressOf(node))
      .Uint(field::GraphNode::kAddress, block.dptr)
      .Uint(field::GraphNode::kSizeBytes, block.bytesize)
      .Uint(field::GraphNode::kOrdinal, place.ordinal)
      .Uint(field::GraphNode::kFrees, frees ? 1 : 0);
  RecordEvent(event);
  return true;
}

void RecordEdge(CUgraphExec executable, const void* from, const void* to) {
  EventMessage edge(field::Event::kGraphEdge);
  edge.Uint(field::GraphEdge::kGraph, AddressOf(executable))
      .Uint(field::GraphEdge::kFromNode, AddressOf(from))
      .Uint(field::GraphEdge::kToNode, AddressOf(to));
  RecordEvent(edge);
}

// The node that edges into `node` should point to. A child graph is recorded as part of its parent:
// the child's handle stands for the child's start, and the node that holds it for the child's end.
const void* StartOf(CUgraphNode node) {
  CUgraphNodeType type{};
  CUgraph child = nullptr;
  if (get_type(node, &type) && type == CU_GRAPH_NODE_TYPE_GRAPH && get_child(node, &child)) {
    return child;
  }
  return node;
}

bool RecordEdges(CUgraphExec executable, CUgraph graph) {
  size_t count = 0;
  const auto list = [&](CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data) {
    return get_edges(graph, from, to, data, &count) ||
           get_edges_before_12_3(graph, from, to, &count);
  };
  if (!list(nullptr, nullptr, nullptr)) return false;
  if (count == 0) return true;
  const Scratch<CUgraphNode> from(count), to(count);
  const Scratch<CUgraphEdgeData> data(count);
  if (from.empty() || to.empty() || !list(from.data(), to.data(), data.data())) return false;
  for (size_t i = 0; i < from.size(); ++i) RecordEdge(executable, from[i], StartOf(to[i]));
  return true;
}

// `holder` is the node that a child graph is in. False if something had to be left out.
bool RecordGraph(CUgraphExec executable, CUgraph graph, CUgraphNode holder = nullptr) {
  if (holder != nullptr) {
    RecordEdge(executable, graph, holder);
    if (HasNoMemoryNodes(graph)) return true;
  }
  bool whole = RecordEdges(executable, graph);
  const bool listed = ForEachNode(graph, [&](CUgraphNode node, CUgraphNodeType type) {
    if (holder != nullptr) {
      RecordEdge(executable, graph, StartOf(node));
      RecordEdge(executable, node, holder);
    }
    if (CUgraph child = nullptr; type == CU_GRAPH_NODE_TYPE_GRAPH) {
      whole &= get_child(node, &child) && RecordGraph(executable, child, node);
    } else if (IsMemoryNode(type)) {
      whole &= RecordMemoryNode(executable, node, type);
    }
    return true;
  });
  return whole && listed;
}

}  // namespace

void DescribeGraph(CUgraphExec executable, CUgraph graph) {
  const RelaxedCapture relaxed;
  const bool has_memory = !HasNoMemoryNodes(graph);
  if (has_memory) any_graph_has_memory = true;
  if (!GraphsMatter()) return;
  // Record GraphBegin even without memory nodes: it clears an earlier graph with the same handle.
  RecordEvent(EventMessage(field::Event::kGraphBegin)
                  .Uint(field::GraphBegin::kGraph, AddressOf(executable)));
  RecordGraphCopy(executable, graph);
  if (!has_memory) return;
  if (!RecordGraph(executable, graph)) NoteUncountedMemory();
  RefreshPools();
}

void RecordLaunch(CUresult result, CUgraphExec executable) {
  if (!GraphsMatter() || (result != CUDA_SUCCESS && result != CUDA_ERROR_OUT_OF_MEMORY)) return;
  EventMessage launch(field::Event::kGraphLaunch);
  launch.Uint(field::GraphLaunch::kGraph, AddressOf(executable))
      .Uint(field::GraphLaunch::kFailed, result != CUDA_SUCCESS ? 1 : 0);
  // A captured block keeps the stack that it had in the capture, unless the launch has a scope.
  if (!any_graph_has_memory) {
    const StackId stack = scopes::InUse() ? stacks::CaptureWithoutNativeFrames() : kNoStack;
    return EventWriter().AddStack(stack).Add(launch);
  }
  RecordFinishedFrees();
  RefreshPools();
  stacks::RecordWithStack(launch);
}

void RecordGraphCopy(const void* graph, CUgraph source) {
  if (!AnyBlockWasCaptured()) return;
  RecordEvent(EventMessage(field::Event::kGraphCopy)
                  .Uint(field::GraphCopy::kGraph, AddressOf(graph))
                  .Uint(field::GraphCopy::kSource, AddressOf(source)));
}

void AddGraphEnd(EventWriter& writer, const void* graph) {
  if (!GraphsMatter()) return;
  writer.Add(EventMessage(field::Event::kGraphEnd).Uint(field::GraphEnd::kGraph, AddressOf(graph)));
}

}  // namespace truepeak::cuda
