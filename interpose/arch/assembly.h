#pragma once

namespace truepeak::arch {

// Calls `function(first, second)` on the stack that ends at `stack_top`. swapcontext would cost
// three system calls, and a recording in summary mode switches stacks for each event.
[[gnu::naked, gnu::noinline]] inline void CallOnStack(void* /*first*/, void* /*second*/,
                                                      void* /*function*/, char* /*stack_top*/) {
  asm(R"(
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rcx, %rsp
    call *%rdx
    leave
    .cfi_def_cfa %rsp, 8
    ret)");
}

// Calls `function(argument)` from a frame whose personality routine is LeaveScopeWhileUnwinding.
extern "C" void CallWithPersonality(void* argument, void (*function)(void*));

// Each row is the code of a function of one argument: row N calls InvokeInScope(argument, N).
// NOLINTNEXTLINE(bugprone-dynamic-static-initializers): it is only declared.
extern "C" [[gnu::visibility("hidden")]] const char kScopedInvokers[1023][16];

}  // namespace truepeak::arch
