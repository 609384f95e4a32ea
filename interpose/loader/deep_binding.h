#pragma once

// A library that is opened with RTLD_DEEPBIND, called a root here, finds libc's functions ahead of
// our hooks. Its imports, and those of the libraries that it brings in, are pointed at the hooks
// wherever a hook calls the very function that the library would have. Other cases get a warning.
namespace truepeak::plugins {

// Call it before each dlsym of the program's. It costs a few loads for an ordinary library.
void BeforeLookup(void* handle, const char* symbol, const void* caller);

// For a forked child, which has its parent's libraries: repeats the warnings about them.
void RepeatWarnings();

}  // namespace truepeak::plugins
