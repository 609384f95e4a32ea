#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string_view>

#include "interpose/runtime/scratch_stack.h"

// Where this host's processes keep their files.
namespace truepeak::run_folder {

// Creates the folder if need be, and decides where buffers go. Call it once for each program.
// Returns 0 or a negative error number.
int Prepare();

// Tries on a new trace, which is open for reading and writing, whether the folder's file system
// can map and lock a file. If not, buffers go to local storage, and the scratch's paths say so.
void MoveBuffersIfNeeded(int trace_fd, pid_t pid, uint32_t sequence, ScratchStack& scratch);

std::string_view HostName();

// Whether buffers files are on local storage instead of beside their traces.
bool BuffersAreElsewhere();

// Sets the scratch's two paths to those of a process's trace.
void NameFiles(pid_t pid, uint32_t sequence, ScratchStack& scratch);

// How many traces this pid already has.
uint32_t CountTraces(pid_t pid, ScratchStack& scratch);

// Seals a trace of this pid, unless it is complete or still being written.
void Seal(pid_t pid, uint32_t sequence, const Ending& ending, ScratchStack& scratch);

// For a child that has ended: seals the latest of its traces that was started.
void SealLatest(pid_t pid, const Ending& ending, ScratchStack& scratch);

}  // namespace truepeak::run_folder
