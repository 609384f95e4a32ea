#include "interpose/runtime/pid_namespace.h"

#include <charconv>
#include <utility>

#include "base/pid_namespace.h"
#include "base/sys.h"
#include "interpose/runtime/settings.h"

namespace truepeak::pid_namespace {
namespace {

// Inode numbers of pid namespaces. A forked child inherits the values.
constinit uint64_t of_the_run = 0;
constinit uint64_t own = 0;
constinit uint64_t of_parent = 0;

uint64_t ToNumber(std::string_view digits) {
  uint64_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

bool ParentIsOutside() { return sys::Call(SYS_getppid) == 0; }

}  // namespace

void Update(bool forked) {
  if (!forked) of_the_run = ToNumber(GetVariable(kPidNamespaceVariable));
  if (of_the_run == 0) return;
  const uint64_t inherited = own;
  if (const uint64_t current = CurrentPidNamespace(); current != 0) {
    own = current == of_the_run ? 0 : current;
  }
  of_parent = forked || ParentIsOutside() ? inherited : own;
}

uint64_t Own() { return own; }

uint64_t OfParent() { return of_parent; }

OuterPids ReadOuterPids() {
  if (!ParentIsOutside()) return {};
  OuterPids pids;
  char buffer[1024];
  for (std::string_view rest = sys::ReadFile("/proc/self/status", buffer); !rest.empty();) {
    std::string_view values = TakeUntil(rest, "\n");
    const std::string_view name = TakeUntil(values, "\t");
    if (name == "PPid:") pids.parent = static_cast<pid_t>(ToNumber(values));
    if (name != "NSpid:") continue;
    // NSpid lists a pid for each namespace, from that of /proc inwards. The last but one is wanted.
    for (pid_t inner = 0; !values.empty();) {
      pids.own = std::exchange(inner, static_cast<pid_t>(ToNumber(TakeUntil(values, "\t"))));
    }
  }
  return pids;
}

}  // namespace truepeak::pid_namespace
