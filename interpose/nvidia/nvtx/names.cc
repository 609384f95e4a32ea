#include "interpose/nvidia/nvtx/names.h"

#include <atomic>
#include <bit>

#include "base/fixed_string.h"
#include "base/utf8.h"
#include "interpose/recorder/event_writer.h"

namespace truepeak::nvtx {
namespace {

void ForEachByte(const char* text, auto take) {
  for (; *text != '\0'; ++text) take(static_cast<uint8_t>(*text));
}

void ForEachByte(const wchar_t* text, auto take) {
  for (; *text != L'\0'; ++text) EncodeUtf8(std::bit_cast<uint32_t>(*text), take);
}

// FNV-1a.
NameId Hash(const auto* text) {
  if (text == nullptr) return 0;
  uint64_t hash = 0xcbf29ce484222325;
  ForEachByte(text, [&](uint8_t byte) { hash = (hash ^ byte) * 0x100000001b3; });
  return hash != 0 ? hash : 1;
}

bool IsAnEarlyNewName(NameId id) {
  static constinit std::atomic<NameId> early_names[8] = {};
  for (std::atomic<NameId>& slot : early_names) {
    NameId known = slot;
    if (known == 0 && slot.compare_exchange_strong(known, id)) return true;
    if (known == id) break;
  }
  return false;
}

NameId HashAndNote(const auto* text) {
  const NameId id = Hash(text);
  if (id == 0 || !IsAnEarlyNewName(id)) return id;
  FixedString<80> name;
  ForEachByte(text, [&](char byte) { name << std::string_view(&byte, 1); });
  EventMessage seen(field::Event::kNvtxName);
  seen.Text(field::NvtxName::kName, name.view());
  RecordEvent(seen);
  return id;
}

}  // namespace

NameId IdOf(const char* text) { return Hash(text); }
NameId IdOf(const wchar_t* text) { return Hash(text); }
NameId RangeIdOf(const char* text) { return HashAndNote(text); }
NameId RangeIdOf(const wchar_t* text) { return HashAndNote(text); }

}  // namespace truepeak::nvtx
