// Output and checks that take nothing from the heap, so that a program's figures are all planted.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// Prints a line on standard output at once.
__attribute__((format(printf, 1, 2))) void Say(const char* format, ...);

__attribute__((noreturn)) void Die(const char* what);

#ifdef __cplusplus
}
#endif

#define REQUIRE(condition) ((condition) ? (void)0 : Die(#condition))
