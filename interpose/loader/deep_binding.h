#pragma once

// A library that is opened with RTLD_DEEPBIND finds libc's functions ahead of our hooks. Its
// imports, and those of the libraries that it brings in, are pointed at the hooks wherever a hook
// calls the very function that the library would have. Any other way past a hook gets a warning.
namespace truepeak::plugins {

// For the program's calls of dlsym. It costs a few loads for an ordinary library.
void BeforeLookup(void* handle, const char* symbol, const void* caller);

// A forked child has its parent's libraries, and so its blind spots.
void RepeatWarnings();

}  // namespace truepeak::plugins
