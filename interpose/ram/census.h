#pragma once

#include <cstddef>
#include <cstdint>

#include "interpose/recorder/streams.h"
#include "ledger/model/stack_id.h"

// A census finds what a process's anonymous pages are used for: live blocks, malloc's free space,
// or copies of its parent's. It rides on a Sample, only after RAM has moved, and within a budget of
// 0.4% of one thread's time. It takes no lock of malloc's, and reads none of the program's data.
namespace truepeak::ram {

// Call it as each program starts, and in each child of fork. Without `is_wanted`, all the functions
// below do nothing.
void Start(bool is_wanted);

// For a forked child, which lacks its parent's tables, and may never get as far as Start().
void ForgetParent();

// Call it for each new block of malloc's that is listed: see accounting/heap.h.
void NoteHeapBlock(uintptr_t address, size_t size_bytes, StackId stack);

// Lists this process's blocks, so that a child can tell whose pages it copies.
void BeforeFork();

enum class Occasion : uint8_t { kAnyTime, kBetweenSteps, kExit };

// Says at what occasion the next Sample is taken.
void Announce(Occasion occasion);

// Only for the thread that holds `stream`, and has just recorded a Sample.
void TakeCensusIfDue(Stream& stream, uint64_t anonymous_bytes, uint64_t now_ns);

}  // namespace truepeak::ram
