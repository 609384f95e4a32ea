#pragma once

#include "analysis/trace_file.h"

namespace truepeak {

// Whether the process is a compiler, a linker or an assembler, or one that a framework starts to
// compile its kernels. Such processes run only while a cache is cold, and say nothing of what
// training takes.
bool IsCompiler(const trace::Process& process);

// Whether Python compiled a large module from its source, for want of a .pyc file. Only a trace
// with stacks can tell.
bool CompiledPythonSource(const TraceFile& file);

}  // namespace truepeak
