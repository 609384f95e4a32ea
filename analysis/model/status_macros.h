#pragma once

#include <utility>

#include "absl/status/statusor.h"

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status status_ = (expression); !status_.ok()) return status_; \
  } while (false)

// Returns the error of an absl::StatusOr from the enclosing function, or else assigns its value:
//
//   ASSIGN_OR_RETURN(const int64_t bytes, ParseSize(text));
#define ASSIGN_OR_RETURN(target, ...)                                             \
  auto TRUEPEAK_RESULT(__LINE__) = (__VA_ARGS__);                                 \
  if (!TRUEPEAK_RESULT(__LINE__).ok()) return TRUEPEAK_RESULT(__LINE__).status(); \
  target = *std::move(TRUEPEAK_RESULT(__LINE__))

#define TRUEPEAK_RESULT(line) TRUEPEAK_PASTE(result_of_line_, line)
#define TRUEPEAK_PASTE(prefix, line) prefix##line
