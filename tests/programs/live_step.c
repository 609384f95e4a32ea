#include "live_step.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "support.h"

typedef struct {
  char series[24];
  char accuracy[16];
  long start, peak, end;
} Row;

typedef struct {
  char phase[360];
  char source[16];
  long index, epoch, duration_ns;
  bool partial, asynchronous;
} Step;

// NOLINTNEXTLINE(readability-identifier-naming)
__attribute__((weak)) int truepeak_live_last_step(Step* step, Row* rows, int capacity);

const char* LastStepAsJson(void) {
  enum { kMaxRows = 32, kMaxRowBytes = 200 };
  static char text[sizeof(Step) + (size_t)kMaxRows * kMaxRowBytes];
  Step step;
  Row rows[kMaxRows];
  const int count = truepeak_live_last_step ? truepeak_live_last_step(&step, rows, kMaxRows) : -1;
  if (count < 0) return "null";
  REQUIRE(count <= kMaxRows);

  char* end = text;
  end += sprintf(end, "{\"phase\": \"%s\", \"index\": %ld, \"memory\": {", step.phase, step.index);
  for (const Row* row = rows; row < rows + count; ++row) {
    end += sprintf(
        end, "%s\"%s\": {\"start\": %ld, \"peak\": %ld, \"end\": %ld, \"accuracy\": \"%s\"}",
        row == rows ? "" : ", ", row->series, row->start, row->peak, row->end, row->accuracy);
  }
  sprintf(end, "}}");
  return text;
}
