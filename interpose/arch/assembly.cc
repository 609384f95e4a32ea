#include "interpose/arch/assembly.h"

// Our dlsym. glibc's dlsym resolves RTLD_NEXT and RTLD_DEFAULT by its return address, so the hook
// must jump and not call. It jumps to what TruepeakSelectDlsym(handle, symbol, caller) returns.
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

asm(R"(
  .pushsection .text
  .globl CallWithPersonality
  .hidden CallWithPersonality
  .type CallWithPersonality, @function
CallWithPersonality:
  .cfi_startproc
  .cfi_personality 0x1b, LeaveScopeWhileUnwinding
  sub $8, %rsp
  .cfi_adjust_cfa_offset 8
  call *%rsi
  add $8, %rsp
  .cfi_adjust_cfa_offset -8
  ret
  .cfi_endproc
  .size CallWithPersonality, . - CallWithPersonality
  .popsection
)");

asm(R"(
  .pushsection .text
  .balign 16
  .globl kScopedInvokers
  .hidden kScopedInvokers
kScopedInvokers:
  .cfi_startproc
  .set .Lscope, 0
  .rept 1023
  endbr64
  mov $.Lscope, %esi
  jmp InvokeInScope
  .balign 16
  .set .Lscope, .Lscope + 1
  .endr
  .cfi_endproc
  .popsection
)");
