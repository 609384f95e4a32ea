#pragma once

#include <filesystem>

#include "tests/fuzz/run.pb.h"

namespace truepeak::fuzz {

// Makes `folder`, with the traces, buffers files and symbols file of `run`.
void WriteRunFolder(const Run& run, const std::filesystem::path& folder);

}  // namespace truepeak::fuzz
