#pragma once

#include "analysis/read/trace_file.h"

namespace truepeak {

// Whether the process is a compiler, a linker, an assembler or a framework's compile worker. Such
// processes run only while a cache is cold, so their memory is no part of what training needs.
bool IsCompiler(const trace::Process& process);

// About how many large modules Python compiled from source, for want of a .pyc file. It counts the
// distinct stacks that allocated inside `source_to_code`, so it is 0 for a trace without stacks.
uint64_t CountPythonCompilations(const TraceFile& file);

}  // namespace truepeak
