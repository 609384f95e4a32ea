#include "tests/unit/support/device_support.h"

#include "absl/strings/str_format.h"

namespace truepeak::device_test {

using absl::StrFormat;

std::string DriverAlloc(uint64_t address, uint64_t size_bytes, const std::string& more) {
  return StrFormat("cuda_allocate { address: %d size_bytes: %d %s }", address, size_bytes, more);
}

std::string DriverFree(uint64_t address) { return StrFormat("cuda_free { address: %d }", address); }

std::string PoolSize(uint64_t pool, uint64_t reserved_bytes, const std::string& more) {
  return StrFormat("cuda_pool_size { pool: %d reserved_bytes: %d %s }", pool, reserved_bytes, more);
}

std::string Create(uint64_t handle, uint64_t size_bytes, const std::string& more) {
  return StrFormat("cuda_create { handle: %d size_bytes: %d %s }", handle, size_bytes, more);
}

std::string Release(uint64_t handle) { return StrFormat("cuda_release { handle: %d }", handle); }

std::string Map(uint64_t address, uint64_t size_bytes, uint64_t handle) {
  return StrFormat("cuda_map { address: %d size_bytes: %d handle: %d }", address, size_bytes,
                   handle);
}

std::string Unmap(uint64_t address, uint64_t size_bytes) {
  return StrFormat("cuda_unmap { address: %d size_bytes: %d }", address, size_bytes);
}

std::string Tensor(uint64_t pool, uint64_t address, uint64_t size_bytes, const std::string& more) {
  return StrFormat("pool_allocate { pool: %d address: %d size_bytes: %d %s }", pool, address,
                   size_bytes, more);
}

std::string TensorFree(uint64_t pool, uint64_t address) {
  return StrFormat("pool_free { pool: %d address: %d }", pool, address);
}

std::string PendingFree(uint64_t pool, uint64_t address) {
  return StrFormat("pool_free { pool: %d address: %d pending: true }", pool, address);
}

std::vector<Figures> Steps(const TraceBuilder& trace, Series series) {
  const ProcessReport process = AnalyzeProcess(trace);
  std::vector<Figures> figures;
  figures.reserve(process.steps.size());
  for (const Step& step : process.steps) figures.push_back(step.Of(series));
  return figures;
}

int64_t Peak(const TraceBuilder& trace, Series series) {
  return AnalyzeProcess(trace).PeakOf(series);
}

std::vector<std::string> WarningCodes(const TraceBuilder& trace) {
  const Report report = AnalyzeJob({trace});
  std::vector<std::string> codes;
  codes.reserve(report.warnings.size());
  for (const Warning& warning : report.warnings) codes.push_back(warning.code);
  return codes;
}

std::set<std::string> ApproximateSeries(const TraceBuilder& trace) {
  std::set<std::string> names;
  for (const auto& [series, peak] : AnalyzeProcess(trace).peaks) {
    if (peak.accuracy == Accuracy::kApproximate) names.insert(SeriesName(series));
  }
  return names;
}

std::vector<std::string> Failures(const TraceBuilder& trace) {
  const ProcessReport process = AnalyzeProcess(trace);
  std::vector<std::string> failures;
  failures.reserve(process.failures.size());
  for (const FailedAllocation& failure : process.failures) {
    failures.push_back(StrFormat("%s %d", SeriesName(failure.series), failure.size_bytes));
  }
  return failures;
}

}  // namespace truepeak::device_test
