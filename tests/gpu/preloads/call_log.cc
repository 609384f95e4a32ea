// A preloaded library that stands between the driver and its callers, truepeak among them. It logs
// each lookup of a driver function, and each call of one in logged_functions.h, by all three ways
// into the driver. tests/gpu/README.md describes the lines.

#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <string_view>
#include <type_traits>

#include "libc_dlsym.h"
#include "log_line.h"
#include "logged_functions.h"

namespace gpu {
namespace {

#define ROW_ID(symbol, ...) k_##symbol,
enum RowId { GPU_LOGGED_FUNCTIONS(ROW_ID) kRowCount };

struct Row {
  const char* symbol;
  std::string_view lookup_name;
  int since_version;
  const char* parameters;
};
#define ROW(symbol, lookup_name, since_version, Type, handler, parameters, arguments) \
  {#symbol, lookup_name, since_version, #parameters},
constexpr Row kRows[] = {GPU_LOGGED_FUNCTIONS(ROW)};

// Slot 0 is the driver's export, which our export calls. The other slots are the answers to
// lookups, which need not be that function.
constexpr size_t kSlotCount = 4;
constinit std::atomic<void*> real_functions[kRowCount][kSlotCount] = {};

constinit std::atomic<PFN_cuCtxGetCurrent_v4000> get_context = nullptr;
constinit std::atomic<PFN_cuDeviceTotalMem_v3020> get_total_memory = nullptr;
constinit std::atomic<bool> driver_is_open = false;
constinit thread_local bool inside_a_call __attribute__((tls_model("initial-exec"))) = false;

// Finds all exports at the first call. A later call may hold a lock, and must not take the
// loader's.
void OpenDriver() {
  void* driver = driver_is_open ? nullptr : dlopen("libcuda.so.1", RTLD_LAZY);
  if (driver == nullptr) return;
  const auto find = [&](const char* symbol) { return LibcDlsym()(driver, symbol); };
  for (int id = 0; id < kRowCount; ++id) real_functions[id][0] = find(kRows[id].symbol);
  get_context = reinterpret_cast<PFN_cuCtxGetCurrent_v4000>(find("cuCtxGetCurrent"));
  get_total_memory = reinterpret_cast<PFN_cuDeviceTotalMem_v3020>(find("cuDeviceTotalMem_v2"));
  driver_is_open = true;
}

uint64_t NowNs() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

const char* SymbolAt(const void* function) {
  Dl_info info{};
  return dladdr(function, &info) != 0 && info.dli_saddr == function ? info.dli_sname : nullptr;
}

void* Wrap(int id, void* real);

// The newest row that is not newer than `version`, or -1. Its stream is as `per_thread` says, if
// the function has both kinds.
int RowOfLookup(std::string_view name, int version, bool per_thread) {
  int found = -1;
  for (int id = 0; id < kRowCount; ++id) {
    const Row& row = kRows[id];
    if (row.lookup_name != name || row.since_version > version) continue;
    if (per_thread || !std::string_view(row.symbol).ends_with("_ptsz")) found = id;
  }
  return found;
}

// `arguments` are those of a cuGetProcAddress that succeeded.
void WrapAnswer(std::span<const Argument> arguments, LogLine& line) {
  const auto* name = reinterpret_cast<const char*>(arguments[0].value);
  void*& function = *reinterpret_cast<void**>(arguments[1].value);
  const auto version = static_cast<int>(arguments[2].value);
  if (function == nullptr) return;
  line.AddText("symbol", SymbolAt(function));
  // A version that is newer than our headers may have another ABI.
  if (version > CUDA_VERSION) return;
  const bool per_thread = arguments[3].value == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  if (const int id = RowOfLookup(name, version, per_thread); id >= 0) function = Wrap(id, function);
}

void Begin(RowId id, std::span<const Argument> arguments, LogLine& line) {
  // The runtime changes contexts by private functions, so the log cannot follow the calls that do.
  CUcontext context = nullptr;
  if (const auto get = get_context.load()) get(&context);
  line.AddText("call", kRows[id].symbol)
      .AddText("parameters", kRows[id].parameters)
      .Add("thread", gettid())
      .Add("context", reinterpret_cast<uintptr_t>(context))
      .AddArguments("before", arguments)
      .Add("start_ns", NowNs());
}

void End(RowId id, std::span<const Argument> arguments, CUresult result, LogLine& line) {
  line.Add("end_ns", NowNs()).AddArguments("after", arguments).Add("result", result);
  if (result == CUDA_SUCCESS && kRows[id].lookup_name == "cuGetProcAddress") {
    WrapAnswer(arguments, line);
  }
  if (const auto get = get_total_memory.load(); get != nullptr && id == k_cuInit) {
    if (size_t bytes = 0; get(&bytes, 0) == CUDA_SUCCESS) line.Add("device_bytes", bytes);
  }
  line.Write();
}

template <typename T>
constexpr bool kIsAttribute =
    std::is_same_v<T, CUmemPool_attribute> || std::is_same_v<T, CUgraphMem_attribute>;

template <RowId kId, typename Function>
struct Logged;

template <RowId kId, typename... Arguments>
struct Logged<kId, CUresult(Arguments...)> {
  template <size_t kSlot>
  static CUresult Wrapper(Arguments... arguments) {
    return Call(kSlot, arguments...);
  }

  [[gnu::noinline]] static CUresult Call(size_t slot, Arguments... arguments) {
    OpenDriver();
    const auto real =
        reinterpret_cast<CUresult (*)(Arguments...)>(real_functions[kId][slot].load());
    if (real == nullptr) return CUDA_ERROR_NOT_FOUND;
    // One call can pass two of our wrappers, if a lookup found another library's export.
    if (inside_a_call) return real(arguments...);
    inside_a_call = true;
    std::array<Argument, sizeof...(Arguments)> logged = {Argument::Of(arguments)...};
    if constexpr ((kIsAttribute<Arguments> || ...)) {
      // The value is a `void*`, to a count of bytes or to an int with four stray bytes after it.
      logged.back() = Argument::Of(reinterpret_cast<const uint64_t*>(logged.back().value));
    }
    LogLine line;
    Begin(kId, logged, line);
    const CUresult result = real(arguments...);
    End(kId, logged, result, line);
    inside_a_call = false;
    return result;
  }

  static void* WrapperAt(size_t slot) {
    constexpr std::array<CUresult (*)(Arguments...), kSlotCount> kWrappers = {
        &Wrapper<0>, &Wrapper<1>, &Wrapper<2>, &Wrapper<3>};
    return reinterpret_cast<void*>(kWrappers[slot]);
  }
};

#define WRAPPER_AT(symbol, lookup_name, since_version, Type, handler, parameters, arguments) \
  &Logged<k_##symbol, CUresult parameters>::WrapperAt,
constexpr void* (*kWrapperAt[])(size_t) = {GPU_LOGGED_FUNCTIONS(WRAPPER_AT)};

void* Wrap(int id, void* real) {
  for (size_t slot = 1; slot < kSlotCount; ++slot) {
    void* taken = nullptr;
    if (real_functions[id][slot].compare_exchange_strong(taken, real) || taken == real) {
      return kWrapperAt[id](slot);
    }
  }
  LogLine().AddText("unlogged", kRows[id].symbol).Write();
  return real;
}

// Only a lookup in the driver's own handle counts. Others, with a name such as cuFileRead, are not
// the driver's business, and a search of the global scope finds our export.
bool IsLookupInDriver(void* handle, std::string_view name) {
  if (handle == RTLD_DEFAULT || handle == RTLD_NEXT) return false;
  if (name.size() < 3 || !name.starts_with("cu") || name[2] < 'A' || name[2] > 'Z') return false;
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return driver == handle;
}

[[gnu::noinline]] void* LookUpInDriver(void* handle, const char* name) {
  void* found = LibcDlsym()(handle, name);
  LogLine().AddText("dlsym", name).Add("found", found != nullptr).Write();
  for (int id = 0; found != nullptr && id < kRowCount; ++id) {
    if (std::string_view(name) == kRows[id].symbol) return Wrap(id, found);
  }
  return found;
}

}  // namespace

#define DEFINE_EXPORT(symbol, lookup_name, since_version, Type, handler, parameters, arguments) \
  [[gnu::visibility("default")]] CUresult Export_##symbol parameters __asm__(#symbol);          \
  CUresult Export_##symbol parameters {                                                         \
    return Logged<k_##symbol, CUresult parameters>::Wrapper<0> arguments;                       \
  }
GPU_LOGGED_FUNCTIONS(DEFINE_EXPORT)

}  // namespace gpu

// glibc resolves RTLD_NEXT by the return address, so both calls here must compile to jumps.
extern "C" [[gnu::visibility("default")]] void* dlsym(void* handle, const char* name) noexcept {
  if (gpu::IsLookupInDriver(handle, name)) return gpu::LookUpInDriver(handle, name);
  return gpu::LibcDlsym()(handle, name);
}
