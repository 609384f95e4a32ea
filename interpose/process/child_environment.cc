#include "interpose/process/child_environment.h"

#include <algorithm>

#include "interpose/core/settings.h"
#include "interpose/process/library_path.h"

namespace truepeak {
namespace {

constexpr std::string_view kPreloadPrefix = "LD_PRELOAD=";
constexpr std::string_view kPreloadSeparators = ": ";

std::string_view ValueOf(char* const* entry) {
  std::string_view text = entry != nullptr ? *entry : "";
  TakeUntil(text, "=");
  return text;
}

std::string_view PreloadOf(char* const* environment) {
  return ValueOf(FindVariable(environment, "LD_PRELOAD"));
}

bool IsRecorder(std::string_view library) { return Basename(library) == Basename(LibraryPath()); }

// A relative path does not count, since the child may start in another directory.
bool PreloadsRecorder(std::string_view libraries) {
  while (!libraries.empty()) {
    const std::string_view library = TakeUntil(libraries, kPreloadSeparators);
    if (IsRecorder(library) && (library.starts_with('/') || library == Basename(library))) {
      return true;
    }
  }
  return false;
}

void WritePreload(std::string_view others, char* out) {
  const auto append = [&](std::string_view text) { out = std::ranges::copy(text, out).out; };
  append(kPreloadPrefix);
  append(LibraryPath());
  while (!others.empty()) {
    const std::string_view library = TakeUntil(others, kPreloadSeparators);
    if (library.empty() || IsRecorder(library)) continue;
    append(":");
    append(library);
  }
  *out = '\0';
}

}  // namespace

ChildEnvironment::ChildEnvironment(char* const* given) : given_(given) {
  const std::string_view output = GetSettings().output.view();
  char* const* child_output = FindVariable(given, "TRUEPEAK_OUTPUT");
  joins_this_run_ = !output.empty() && (child_output == nullptr || ValueOf(child_output) == output);
  if (!joins_this_run_) return;
  lacks_settings_ = child_output == nullptr;
  lacks_preload_ = !PreloadsRecorder(PreloadOf(given)) &&
                   LibraryPath().find_first_of(kPreloadSeparators) == std::string_view::npos;
  while (given != nullptr && given[given_count_] != nullptr) ++given_count_;
}

size_t ChildEnvironment::StorageBytes() const {
  if (!lacks_settings_ && !lacks_preload_) return 0;
  const size_t entries = given_count_ + GetSettings().variables.size() + 2;
  return entries * sizeof(char*) + kPreloadPrefix.size() + LibraryPath().size() +
         PreloadOf(given_).size() + 2;
}

char* const* ChildEnvironment::Build(void* storage) const {
  if (!lacks_settings_ && !lacks_preload_) return given_;
  auto* const entries = static_cast<char**>(storage);
  char** end = std::copy_if(given_, given_ + given_count_, entries, [&](std::string_view entry) {
    return !lacks_preload_ || !entry.starts_with(kPreloadPrefix);
  });
  for (const char* entry : GetSettings().variables) {
    std::string_view text = entry;
    if (lacks_settings_ && FindVariable(given_, TakeUntil(text, "=")) == nullptr) {
      *end++ = const_cast<char*>(entry);
    }
  }
  if (lacks_preload_) {
    *end = reinterpret_cast<char*>(end + 2);
    WritePreload(PreloadOf(given_), *end++);
  }
  *end = nullptr;
  return entries;
}

}  // namespace truepeak
