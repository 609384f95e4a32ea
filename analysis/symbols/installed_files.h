#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "absl/container/flat_hash_set.h"

namespace truepeak {

// Finds the files of Python packages whose path does not give them away, as after
// `pip install --target deps`. An installer lists each file that it writes in a RECORD:
//
//   deps/six.py                        installed, since the RECORD lists it
//   deps/six-1.17.dist-info/RECORD
//   deps/train.py                      the user's own
class InstalledFiles {
 public:
  // Whether a RECORD on this machine's disk lists the file.
  bool Contains(const std::string& path);

 private:
  // By folder: the files that its RECORDs list, relative to the folder.
  std::map<std::filesystem::path, absl::flat_hash_set<std::string>> listed_;
};

}  // namespace truepeak
