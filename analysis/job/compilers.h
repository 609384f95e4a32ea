#pragma once

#include "analysis/read/trace_file.h"

namespace truepeak {

// Whether the process is a compiler, a linker or an assembler, or one that a framework starts to
// compile its kernels. Such processes run only while a cache is cold, and say nothing of what
// training takes.
bool IsCompiler(const trace::Process& process);

// About how many large modules Python compiled from their source, for want of a .pyc file: the
// different stacks under which it took a large block to do so. 0 for a trace without stacks.
uint64_t CountPythonCompilations(const TraceFile& file);

}  // namespace truepeak
