#pragma once

#include <cstdint>

// Keeps a recording within --max-size, and stops it from filling the disk. A host's processes share
// the limit: each claims room by appending one byte to a shared counter file for every 16 KiB.
namespace truepeak::disk {

// How much room the recording has, from best to worst. It never gets better within a process.
enum class Room : uint8_t { kEnough, kOverTheLimit, kLittle, kNone };

// Call it in each new process, before anything is written.
Room Start();

// Call it before the process adds this much to its trace. Several threads may call it at once.
Room Claim(uint64_t size_bytes);

Room Latest();

// Whether this process's claim was the one that passed the limit.
bool PassedTheLimit();

// Whether the file can grow by this much, and leave some of its disk free.
bool HasRoom(int fd, uint64_t size_bytes);

}  // namespace truepeak::disk
