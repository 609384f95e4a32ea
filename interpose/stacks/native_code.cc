#include "interpose/stacks/native_code.h"

#include <cstring>
#include <span>

#include "base/elf_symbols.h"
#include "base/sys.h"
#include "interpose/loader/loaded_objects.h"
#include "interpose/loader/symbols.h"
#include "interpose/runtime/export.h"
#include "interpose/stacks/python_runtime.h"
#include "proto/fields.h"

namespace truepeak::stacks {
namespace {

std::string_view BuildIdOf(const dl_phdr_info& object) {
  for (const Elf64_Phdr& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const size_t alignment = segment.p_align == 8 ? 8 : 4;
    const auto padded = [&](size_t size) { return (size + alignment - 1) / alignment * alignment; };
    const auto* notes = reinterpret_cast<const char*>(object.dlpi_addr + segment.p_vaddr);
    // Tools that rewrite libraries can leave this segment pointing at nothing.
    if (!loaded_objects::Holds(object, notes)) continue;
    for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= segment.p_memsz;) {
      Elf64_Nhdr note;
      std::memcpy(&note, notes + at, sizeof note);
      const size_t content = at + padded(sizeof note + note.n_namesz);
      at = content + padded(note.n_descsz);
      if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && at <= segment.p_memsz) {
        return {notes + content, note.n_descsz};
      }
    }
  }
  return "";
}

// The loader's list has no path for the executable, so this reads /proc/self/exe.
[[gnu::noinline]] FileId IdOfExecutable(std::string_view build_id) {
  static constinit std::atomic<uint64_t> known = 0;
  const uint64_t generation = recorder::state.generation;
  if (const uint64_t both = known; both >> 32 == generation) return both;
  char path[640];
  const int64_t size =
      std::max<int64_t>(sys::Call(SYS_readlink, "/proc/self/exe", path, sizeof path - 1), 0);
  path[size] = '\0';
  const FileId id = IdOfFile({path, static_cast<size_t>(size)}, build_id);
  known = generation << 32 | id;
  return id;
}

ReturnAddress::Owner OwnerOf(const dl_phdr_info& object, const UnwindRule& rule) {
  if (loaded_objects::Holds(object, &__ehdr_start)) return ReturnAddress::kRecorder;
  if (python::IsEvaluator(rule.function)) return ReturnAddress::kPythonInterpreter;
  const bool xla = std::strstr(object.dlpi_name, "/jaxlib/") != nullptr ||
                   std::strstr(object.dlpi_name, "/jax_plugins/") != nullptr;
  return xla ? ReturnAddress::kXla : ReturnAddress::kProgram;
}

}  // namespace

ReturnAddress NativeCode::Learn(uintptr_t address, uint64_t key) {
  const std::optional<dl_phdr_info> object =
      loaded_objects::Around(reinterpret_cast<void*>(address - 1));
  // An address in no file is generated code. It is not remembered: a library may be loaded there.
  if (!object)
    return {IdOfCall(field::CallKind::kNativeCall, ""), UnwindRule::kUnknown, 0, 0,
            ReturnAddress::kProgram};
  python::AttachIfItIs(*object);
  const UnwindRule rule = RuleAt(address, *object);
  ReturnAddress learnt = {0, rule.kind, 0, 0, OwnerOf(*object, rule)};
  learnt.offset = rule.offset / sizeof address;
  learnt.frame_pointer_offset = rule.frame_pointer_offset / sizeof address;
  if (learnt.rule().offset != rule.offset ||
      learnt.rule().frame_pointer_offset != rule.frame_pointer_offset) {
    learnt.kind = UnwindRule::kUnknown;
  }
  if (learnt.owner != ReturnAddress::kRecorder) {
    const std::string_view path = object->dlpi_name;
    const FileId file =
        path.empty() ? IdOfExecutable(BuildIdOf(*object)) : IdOfFile(path, BuildIdOf(*object));
    learnt.call = IdOfCall(field::CallKind::kNativeCall, "", file, address - 1 - object->dlpi_addr);
  }
  table_.Set(key, std::bit_cast<uint64_t>(learnt));
  return learnt;
}

void NativeCode::AfterDlclose() { unloads_ = loaded_objects::UnloadCount(); }

TRUEPEAK_EXPORT int dlclose(void* handle) noexcept {
  static constinit Next<int(void*)> real_dlclose("dlclose");
  const UseCount::Ticket ticket = python::BeforeDlclose();
  const int result = real_dlclose.get()(handle);
  python::AfterDlclose(ticket);
  if (HasLibunwind()) NativeCode::AfterDlclose();
  return result;
}

}  // namespace truepeak::stacks
