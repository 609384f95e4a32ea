#include "interpose/stacks/libunwind.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>

#include <mutex>

#include "interpose/loader/imports.h"
#include "interpose/loader/library_path.h"
#include "interpose/loader/symbols.h"
#include "interpose/recorder/event_writer.h"
#include "interpose/runtime/locks.h"
#include "interpose/runtime/scratch_stack.h"

// libunwind's names are macros for its symbols.
#define QUOTE(symbol) #symbol
#define SYMBOL_OF(name) QUOTE(name)

namespace truepeak::stacks {
namespace {

constinit decltype(&unw_init_local) start_cursor = nullptr;
constinit decltype(&unw_reg_states_iterate) list_rows = nullptr;
constinit std::atomic<bool> loaded = false;
constinit SpinLock lock;
// Guarded by `lock`.
constinit const dl_phdr_info* object_in_question = nullptr;

// The loader's lock may be held by a thread that waits for this one.
int ListOneObject(int (*visit)(dl_phdr_info*, size_t, void*), void* argument) {
  dl_phdr_info object = *object_in_question;
  return visit(&object, sizeof object, argument);
}

// It would keep a pipe to probe addresses with, and use the numbers even once they are the
// program's.
int RefusePipe() { return -1; }

// Its own locks could be left held by a fork. Ours takes their place.
int SkipLock() { return 0; }

bool Prepare(void* library) {
  const Imports imports(library);
  imports.Redirect("pipe2", reinterpret_cast<void*>(&RefusePipe));
  imports.Redirect("pipe", reinterpret_cast<void*>(&RefusePipe));
  imports.Redirect("pthread_mutex_lock", reinterpret_cast<void*>(&SkipLock));
  imports.Redirect("pthread_mutex_unlock", reinterpret_cast<void*>(&SkipLock));
  return imports.Redirect("dl_iterate_phdr", reinterpret_cast<void*>(&ListOneObject)) &&
         Resolve(start_cursor, library, SYMBOL_OF(unw_init_local)) &&
         Resolve(list_rows, library, SYMBOL_OF(unw_reg_states_iterate));
}

// A row of a function's unwind table. libunwind calls it opaque, so all that can be checked is.
struct Row {
  enum Column : uint8_t { kRbp = 6, kRsp = 7, kRip = 16, kFrameRegister, kFrameOffset, kColumns };
  enum Where : uint8_t { kUndefined, kSame, kBelowFrame, kRegister, kExpression };

  uint64_t return_column;
  Where where[kColumns];
  uint64_t value[kColumns];
};

// GCC's rule for a function that realigns its stack. No expression is ever evaluated.
UnwindRule InterpretExpression(const Row& row) {
  constexpr uint8_t kRbpPlus = 0x76, kDereference = 0x06;
  const auto* frame = reinterpret_cast<const uint8_t*>(row.value[Row::kFrameRegister]);
  const auto* rbp = reinterpret_cast<const uint8_t*>(row.value[Row::kRbp]);
  const bool is_known = row.where[Row::kRbp] == Row::kExpression && rbp[0] == 2 &&
                        rbp[1] == kRbpPlus && rbp[2] == 0 && frame[0] == 3 &&
                        frame[1] == kRbpPlus && frame[2] >> 6 == 1 && frame[3] == kDereference;
  return is_known ? UnwindRule{UnwindRule::kThroughRbp, 0x80U - frame[2]} : UnwindRule{};
}

UnwindRule Interpret(const Row& row) {
  if (row.return_column != Row::kRip) return {};
  if (row.where[Row::kRip] == Row::kUndefined) return {UnwindRule::kOutermost};
  if (row.where[Row::kRip] == Row::kExpression) return {UnwindRule::kSignal};
  if (row.where[Row::kRip] != Row::kBelowFrame || -row.value[Row::kRip] != sizeof(void*)) return {};
  if (row.where[Row::kFrameRegister] == Row::kExpression) return InterpretExpression(row);

  const uint64_t base = row.value[Row::kFrameRegister];
  const bool saves_rbp = row.where[Row::kRbp] == Row::kBelowFrame;
  if (row.where[Row::kFrameRegister] != Row::kRegister ||
      (base != Row::kRsp && base != Row::kRbp) ||
      (!saves_rbp && row.where[Row::kRbp] != Row::kSame)) {
    return {};
  }
  return {base == Row::kRsp ? UnwindRule::kFromRsp : UnwindRule::kFromRbp,
          row.value[Row::kFrameOffset], saves_rbp ? -row.value[Row::kRbp] : 0};
}

struct Search {
  uintptr_t address;
  uintptr_t function = 0;
  UnwindRule rule = {};
};

int VisitRow(void* argument, void* row, size_t size_bytes, unw_word_t start, unw_word_t end) {
  Search& search = *static_cast<Search*>(argument);
  if (search.function == 0) search.function = start;
  if (search.address >= end) return 0;
  if (size_bytes == sizeof(Row)) search.rule = Interpret(*static_cast<const Row*>(row));
  return -UNW_ESTOPUNWIND;
}

UnwindRule Ask(uintptr_t return_address) {
  unw_context_t context = {};
  context.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(return_address);
  Search search{return_address - 1};
  if (unw_cursor_t cursor; start_cursor(&cursor, &context) == 0)
    list_rows(&cursor, &VisitRow, &search);
  search.rule.function = search.function;
  return search.rule;
}

}  // namespace

void LoadLibunwind() {
  static constinit Path path;
  const std::string_view self = LibraryPath();
  path << std::string_view(self.data(), self.rfind('/') + 1) << "truepeak/" TRUEPEAK_UNWIND_LIBRARY;
  {
    const InternalScope internal;
    // Deep, so that it does not call into a libunwind of the program's. Sanitizers forbid that.
    const bool may_bind_deeply =
        FindSymbol(RTLD_DEFAULT, "__sanitizer_print_stack_trace") == nullptr;
    void* library =
        dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | (may_bind_deeply ? RTLD_DEEPBIND : 0));
    if (library == nullptr) dlerror();
    loaded = library != nullptr && Prepare(library);
  }
  if (loaded) return;
  RecordNoticeOfParts("native_stacks_missing",
                      "stacks have no native frames: keep the folder lib/truepeak beside "
                      "libtruepeak.so, since this could not be loaded: ",
                      path.view());
}

bool HasLibunwind() { return loaded.load(std::memory_order_acquire); }

UnwindRule RuleAt(uintptr_t return_address, const dl_phdr_info& object) {
  UnwindRule rule;
  const int saved_errno = errno;
  OnScratchStack([&](ScratchStack&) {
    const InternalScope internal;
    const std::lock_guard held(lock);
    object_in_question = &object;
    rule = Ask(return_address);
  });
  errno = saved_errno;
  return rule;
}

}  // namespace truepeak::stacks
