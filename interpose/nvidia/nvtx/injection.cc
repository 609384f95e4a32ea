// NVTX is a header. Each library that includes it has a table of functions of its own, and asks
// the tool named by NVTX_INJECTION64_PATH to fill that in at its first call.

#include <nvtx3/nvToolsExt.h>

#include <cstdlib>

#include "base/fixed_string.h"
#include "interpose/loader/symbols.h"
#include "interpose/nvidia/nvtx/names.h"
#include "interpose/nvidia/nvtx/ranges.h"
#include "interpose/recorder/event_writer.h"
#include "interpose/runtime/export.h"
#include "interpose/runtime/settings.h"

namespace truepeak::nvtx {
namespace {

constexpr std::string_view kVariable = "NVTX_INJECTION64_PATH";
constexpr NameId kDefaultDomain = 0;

constinit NameId step_name = 0;

// The NAME in TRUEPEAK_STEPS=nvtx:NAME, followed by a NUL; or empty.
std::string_view WantedName() {
  constexpr std::string_view kPrefix = "nvtx:";
  std::string_view steps = GetVariable("TRUEPEAK_STEPS");
  steps.remove_prefix(steps.starts_with(kPrefix) ? kPrefix.size() : steps.size());
  return steps;
}

NameId IdIn(const void* handle) { return reinterpret_cast<NameId>(handle); }

template <typename Char>
bool IsStep(const Char* name) {
  return RangeIdOf(name) == step_name;
}

bool IsStep(const nvtxEventAttributes_t* range) {
  constexpr size_t kNeededBytes = offsetof(nvtxEventAttributes_t, message) + sizeof range->message;
  if (range == nullptr || range->size < kNeededBytes) return false;
  switch (range->messageType) {
    case NVTX_MESSAGE_TYPE_ASCII:
      return IsStep(range->message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE:
      return IsStep(range->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED:
      return IdIn(range->message.registered) == step_name;
    default:
      return false;
  }
}

class Table {
 public:
  Table(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &slots_, &size_) == 0) size_ = 0;
  }

  // `Function` is NVIDIA's type for the slot. A slot that is left alone does nothing.
  template <typename Function>
  void Set(unsigned id, Function function) {
    if (id < size_ && slots_[id] != nullptr) {
      *slots_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
    }
  }

 private:
  NvtxFunctionTable slots_ = nullptr;
  unsigned size_ = 0;
};

void FillTables(const NvtxExportTableCallbacks& callbacks) {
  const auto push = [](auto name) { return Push(kDefaultDomain, IsStep(name)); };
  const auto start = [](auto name) { return Start(IsStep(name)); };
  Table core(callbacks, NVTX_CB_MODULE_CORE);
#define SET(name, ...) core.Set<nvtx##name##_impl_fntype>(NVTX_CBID_CORE_##name, __VA_ARGS__)
  SET(RangePushA, push);
  SET(RangePushW, push);
  SET(RangePushEx, push);
  SET(RangePop, [] { return Pop(kDefaultDomain); });
  SET(RangeStartA, start);
  SET(RangeStartW, start);
  SET(RangeStartEx, start);
  SET(RangeEnd, &End);
#undef SET

  const auto create = [](auto name) { return reinterpret_cast<nvtxDomainHandle_t>(IdOf(name)); };
  const auto enrol = [](auto, auto text) {
    return reinterpret_cast<nvtxStringHandle_t>(RangeIdOf(text));
  };
  Table domains(callbacks, NVTX_CB_MODULE_CORE2);
#define SET(name, ...) domains.Set<nvtx##name##_impl_fntype>(NVTX_CBID_CORE2_##name, __VA_ARGS__)
  SET(DomainCreateA, create);
  SET(DomainCreateW, create);
  SET(DomainRegisterStringA, enrol);
  SET(DomainRegisterStringW, enrol);
  SET(DomainRangePushEx, [](auto domain, auto range) { return Push(IdIn(domain), IsStep(range)); });
  SET(DomainRangePop, [](auto domain) { return Pop(IdIn(domain)); });
  SET(DomainRangeStartEx, [](auto, auto range) { return Start(IsStep(range)); });
  SET(DomainRangeEnd, [](auto, auto range_id) { End(range_id); });
#undef SET
}

}  // namespace

void InjectIfWanted() {
  const std::string_view name = WantedName();
  if (name.empty()) return;
  if (const std::string_view tool = GetVariable(kVariable);
      !tool.empty() && Basename(tool) != Basename(LibraryPath())) {
    return RecordNotice(
        "nvtx_unavailable",
        "NVTX ranges cannot be steps, because another tool has NVTX. Run without it, or unset ",
        kVariable, ", which is ", tool);
  }
  step_name = IdOf(name.data());
  EventMessage wanted(field::Event::kNvtxName);
  wanted.Uint(field::NvtxName::kWanted, 1).Text(field::NvtxName::kName, name);
  RecordEvent(wanted);

  static constinit FixedString<4200> entry;
  entry << kVariable << "=" << LibraryPath();
  const InternalScope internal;
  // Calls libc's own putenv: bash defines one that is not ready before main.
  Next<int(const char*)>("putenv").get()(entry.c_str());
}

// NVTX calls this in its tool. Returns 0 to decline, in a process that wants no NVTX steps.
TRUEPEAK_EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table) {
  // Another library's constructor may call NVTX before the recorder's constructor has run.
  if (step_name == 0 && !WantedName().empty()) step_name = IdOf(WantedName().data());
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_export_table(NVTX_ETID_CALLBACKS));
  if (step_name == 0 || callbacks == nullptr) return 0;
  FillTables(*callbacks);
  return 1;
}

}  // namespace truepeak::nvtx
