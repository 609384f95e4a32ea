#pragma once

#include <cstdint>

#include "base/program_kind.h"
#include "proto/fields.h"

namespace truepeak {

constexpr uint32_t VisibilityOf(ProgramKind kind) {
  switch (kind) {
    case ProgramKind::kStatic:
      return field::Visibility::kStaticBinary;
    case ProgramKind::kPrivileged:
      return field::Visibility::kPrivilegedBinary;
    case ProgramKind::kForeign:
      return field::Visibility::kForeignBinary;
    case ProgramKind::kSanitized:
      return field::Visibility::kSanitizedBinary;
    case ProgramKind::kLoaderQuery:
      return field::Visibility::kOptedOut;
    default:
      return field::Visibility::kRecordable;
  }
}

}  // namespace truepeak
