#pragma once

// A library that is opened with RTLD_DEEPBIND, called a root here, finds libc's functions ahead of
// our hooks. So its imports, and those of its dependencies, are pointed at the hooks, provided that
// the hook forwards to the same function that the import resolved to. Other cases get a warning.
namespace truepeak::plugins {

// Call it before each dlsym of the program's. It costs a few loads for an ordinary library.
void BeforeLookup(void* handle, const char* symbol, const void* caller);

// For a forked child, which has its parent's libraries: repeats the warnings about them.
void RepeatWarnings();

}  // namespace truepeak::plugins
