#include <dlfcn.h>

#include "absl/strings/str_cat.h"
#include "tools/doctor/checks.h"
#include "tools/doctor/inquiry.h"
#include "tools/doctor/nvidia.h"
#include "tools/io/environment.h"

namespace truepeak::doctor {
namespace {

constexpr char kRepairTheDriver[] = "see what nvidia-smi says, and install the driver again";

void AskInChild(const std::string& topic, const std::function<Findings()>& ask,
                const char* remedy_for_a_crash, std::chrono::seconds limit, Findings& findings) {
  const absl::StatusOr<Reply> reply = Inquire(
      [&] {
        Fields fields;
        for (const Finding& finding : ask()) {
          fields.insert(fields.end(), {std::to_string(static_cast<int>(finding.severity)),
                                       finding.topic, finding.text, finding.remedy});
        }
        return fields;
      },
      limit);
  if (!reply.ok() || reply->fields.empty()) {
    findings.push_back(Problem(
        topic, absl::StrCat("it ", reply.ok() ? "ended the process" : reply.status().message()),
        absl::IsDeadlineExceeded(reply.status())
            ? "see what nvidia-smi says; if it is only slow, raise --timeout"
            : remedy_for_a_crash));
    return;
  }
  const Fields& fields = reply->fields;
  for (size_t i = 0; i + 3 < fields.size(); i += 4) {
    findings.push_back({static_cast<Severity>(std::atoi(fields[i].c_str())), fields[i + 1],
                        fields[i + 2], fields[i + 3]});
  }
}

// The files in which the recorder would look for CUPTI, in order; see
// interpose/nvidia/monitors/cupti_library.cc. NVIDIA's wheels stand in for the folder of the job's
// CUDA runtime.
std::vector<std::string> CuptiFiles(const Interpreter* interpreter) {
  // A CUPTI that LD_PRELOAD has loaded into this process will be in the command too.
  for (const char* name : {"libcupti.so.13", "libcupti.so.12"}) {
    if (dlopen(name, RTLD_LAZY | RTLD_NOLOAD) != nullptr) return {name};
  }
  std::vector<std::string> folders = {""};
  for (const std::string& toolkit : {Variable("CUDA_HOME"), std::string("/usr/local/cuda")}) {
    if (toolkit.empty()) continue;
    folders.insert(folders.end(), {toolkit + "/lib64/", toolkit + "/extras/CUPTI/lib64/"});
  }
  std::vector<std::string> files;
  if (interpreter != nullptr) {
    const auto in_wheels = FilesInPackage(*interpreter, "nvidia", "lib", "libcupti.so");
    files.assign(in_wheels.begin(), in_wheels.end());
  }
  for (const char* name : {"libcupti.so.13", "libcupti.so.12"}) {
    for (const std::string& folder : folders) files.push_back(folder + name);
  }
  return files;
}

}  // namespace

void CheckCuda(const Interpreter* interpreter, std::chrono::seconds limit, Findings& findings) {
  const size_t driver = findings.size();
  AskInChild("driver", AskDriver, kRepairTheDriver, limit, findings);
  // NVML and CUPTI are of no use without a device.
  if (findings[driver].severity != Severity::kOk) return;
  AskInChild("NVML", AskNvml, kRepairTheDriver, limit, findings);
  const auto ask_cupti = [&] { return AskCupti(CuptiFiles(interpreter)); };
  AskInChild("CUPTI", ask_cupti,
             "record without --cupti, which would do the same to the job, or use a CUPTI that "
             "matches the driver",
             limit, findings);
}

}  // namespace truepeak::doctor
