#include "log_line.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace gpu {

LogLine& LogLine::Add(std::string_view key, uint64_t number) {
  PutKey(key);
  text_ << number;
  return *this;
}

LogLine& LogLine::AddText(std::string_view key, const char* text) {
  PutKey(key);
  PutText(text);
  return *this;
}

LogLine& LogLine::AddArguments(std::string_view key, std::span<const Argument> arguments) {
  PutKey(key);
  text_ << "[";
  for (const Argument& argument : arguments) {
    if (&argument != arguments.data()) text_ << ",";
    PutArgument(argument);
  }
  text_ << "]";
  return *this;
}

// The file is opened for each line, so that a fork or a program that closes all its descriptors
// needs no care. One write keeps the lines of several threads apart.
void LogLine::Write() {
  const char* folder = std::getenv("GPU_CHECK_CALL_LOG");
  text_ << "}\n";
  if (folder == nullptr || text_.overflowed()) return;
  const int callers_errno = errno;
  truepeak::Path path;
  path << folder << "/" << static_cast<uint64_t>(getpid()) << ".jsonl";
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  if (file >= 0) {
    [[maybe_unused]] const ssize_t written = write(file, text_.c_str(), text_.view().size());
    close(file);
  }
  errno = callers_errno;
}

void LogLine::PutKey(std::string_view key) {
  text_ << (text_.empty() ? "{\"" : ",\"") << key << "\":";
}

// The texts are names of functions, so a character that JSON would have to escape becomes "?".
void LogLine::PutText(const char* text) {
  if (text == nullptr) {
    text_ << "null";
    return;
  }
  text_ << "\"";
  for (const char& c : std::string_view(text)) {
    const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    text_ << (plain ? std::string_view(&c, 1) : "?");
  }
  text_ << "\"";
}

void LogLine::PutArgument(const Argument& argument) {
  if (argument.kind == Argument::Kind::kNumber) {
    text_ << argument.value;
  } else if (argument.kind == Argument::Kind::kText || argument.value == 0) {
    PutText(reinterpret_cast<const char*>(argument.value));
  } else {
    constexpr char kDigits[] = "0123456789abcdef";
    text_ << "\"";
    const auto* bytes = reinterpret_cast<const uint8_t*>(argument.value);
    for (const uint8_t byte : std::span(bytes, argument.pointee_bytes)) {
      text_ << std::string_view(&kDigits[byte >> 4], 1) << std::string_view(&kDigits[byte & 15], 1);
    }
    text_ << "\"";
  }
}

}  // namespace gpu
