// usage: pool_server [PORT]
//
// A model server with no Python and no framework: its pool is compiled in, and it opens its scopes
// through truepeak.h. A request takes its model's working memory for 5 ms, and computes nothing.
// It answers the same two requests as http_front.py.

#include <httplib.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <string>
#include <thread>

#include "device_pool.h"

namespace {

constexpr size_t kPoolBytes = size_t{1} << 30;
constexpr size_t kWorkspaceBytes = 8 << 20;

class Scope {
 public:
  explicit Scope(const std::string& name) { truepeak_scope_push(name.c_str()); }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { truepeak_scope_pop(); }
};

void Require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "pool_server: cannot %s\n", what);
  std::exit(1);
}

CUdeviceptr TakeSlab() {
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUdeviceptr slab = 0;
  Require(cuInit(0) == CUDA_SUCCESS && cuDeviceGet(&device, 0) == CUDA_SUCCESS &&
              cuDevicePrimaryCtxRetain(&context, device) == CUDA_SUCCESS &&
              cuCtxSetCurrent(context) == CUDA_SUCCESS,
          "open a GPU");
  Require(cuMemAlloc(&slab, kPoolBytes) == CUDA_SUCCESS, "take 1 GiB of the GPU");
  return slab;
}

}  // namespace

int main(int argc, char** argv) {
  DevicePool pool(TakeSlab(), kPoolBytes);
  const std::map<std::string, size_t> widths = {{"ranker", 1024}, {"encoder", 2048}};
  nlohmann::json loaded_bytes;
  for (const auto& [name, width] : widths) {
    const Scope scope(name);
    const size_t before = pool.counts().current;
    pool.Allocate(width * width * sizeof(float));
    loaded_bytes[name] = pool.counts().current - before;
  }
  {
    const Scope scope("(shared)");
    pool.Allocate(kWorkspaceBytes);
  }

  httplib::Server server;
  server.Get(R"(/predict/(\w+)/(\d{1,9}))", [&](const auto& request, auto& response) {
    const auto model = widths.find(request.matches[1]);
    if (model == widths.end()) return static_cast<void>(response.status = 404);
    const Scope scope(model->first);
    const CUdeviceptr activations =
        pool.Allocate(std::stoul(request.matches[2]) * model->second * sizeof(float));
    if (activations == 0) return static_cast<void>(response.status = 503);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    pool.Free(activations);
    response.set_content(R"({"score": 0})", "application/json");
  });
  server.Get("/memory", [&](const auto& /*request*/, auto& response) {
    const DevicePool::Counts counts = pool.counts();
    const nlohmann::json memory = {{"current", counts.current},
                                   {"peak", counts.peak},
                                   {"pool", kPoolBytes},
                                   {"loaded", loaded_bytes}};
    response.set_content(memory.dump(), "application/json");
  });

  int port = argc > 1 ? std::atoi(argv[1]) : 8000;
  if (port == 0) {
    port = server.bind_to_any_port("127.0.0.1");
  } else if (!server.bind_to_port("127.0.0.1", port)) {
    port = -1;
  }
  Require(port > 0, "listen on that port");
  std::printf("listening on http://127.0.0.1:%d\n", port);
  std::fflush(stdout);
  return server.listen_after_bind() ? 0 : 1;
}
