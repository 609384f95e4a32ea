// dlsym, which is how most libraries reach the driver, and most programs a plugin.

#include <dlfcn.h>

#include "interpose/loader/deep_binding.h"
#include "interpose/loader/symbols.h"
#include "interpose/nvidia/driver/routes.h"

namespace truepeak::cuda {
namespace {

// Whether `caller` would have found the symbol if we did not export it too.
bool ExistsWithoutUs(const char* symbol, void* handle, const void* caller) {
  if (FindNext(symbol) != nullptr) return true;
  Dl_info library;
  if (handle != RTLD_DEFAULT || dladdr(caller, &library) == 0) return false;
  const void* among_its_dependencies = FindInLoadedLibrary(library.dli_fname, symbol);
  return among_its_dependencies != nullptr && !IsOurs(among_its_dependencies);
}

void* LookUpHookedSymbol(void* handle, const char* symbol) {
  void* found = RealDlsym()(handle, symbol);
  if (found == nullptr) return nullptr;
  if (!IsOurs(found)) return WrapExport(symbol, found);
  if (ExistsWithoutUs(symbol, handle, __builtin_return_address(0))) return found;
  // Fails, and so sets dlerror. `volatile` rules out a tail call, which would search from the
  // caller and find our export again.
  void* volatile missing = RealDlsym()(RTLD_NEXT, symbol);
  return missing;
}

// Whether a search from `caller` onwards must end at our export.
bool NextDefinitionIsOurs(const char* symbol, const void* caller) {
  return IsLoadedBeforeUs(caller) && IsOurs(FindSymbol(RTLD_DEFAULT, symbol));
}

void* LookUpFirstDefinition(void*, const char* symbol) {
  return LookUpHookedSymbol(RTLD_DEFAULT, symbol);
}

}  // namespace

extern "C" __attribute__((used)) DlsymFunction TruepeakSelectDlsym(void* handle, const char* symbol,
                                                                   const void* caller) {
  plugins::BeforeLookup(handle, symbol, caller);
  if (symbol == nullptr || !IsHooked(symbol)) return RealDlsym();
  if (handle != RTLD_NEXT) return &LookUpHookedSymbol;
  return NextDefinitionIsOurs(symbol, caller) ? &LookUpFirstDefinition : RealDlsym();
}

// dlsym decides what RTLD_NEXT and RTLD_DEFAULT mean from its return address, so it has to be
// reached by a jump, which C++ cannot promise.
asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, @function
dlsym:
  .cfi_startproc
  endbr64
  mov (%rsp), %rdx
  push %rdi
  .cfi_adjust_cfa_offset 8
  push %rsi
  .cfi_adjust_cfa_offset 8
  sub $8, %rsp
  .cfi_adjust_cfa_offset 8
  call TruepeakSelectDlsym
  add $8, %rsp
  .cfi_adjust_cfa_offset -8
  pop %rsi
  .cfi_adjust_cfa_offset -8
  pop %rdi
  .cfi_adjust_cfa_offset -8
  jmp *%rax
  .cfi_endproc
  .size dlsym, . - dlsym
  .popsection
)");

}  // namespace truepeak::cuda
