// Asks cuGetProcAddress, in the given ABI, for each row (name, version, flags) of a table with a
// heading. Prints a line for each: the result, the status and where the answer points.

#include <cuda.h>
#include <cudaTypedefs.h>

#include <fstream>
#include <iostream>
#include <sstream>
#include <string>

#include "loader.h"
#include "require.h"

int main(int argc, char** argv) {
  namespace programs = cuda_programs;
  programs::Require(argc == 3, "usage: lookups v1|v2 TABLE");
  const bool old_abi = std::string(argv[1]) == "v1";
  void* library = programs::OpenDriverLibrary();
  const auto v1 = programs::Symbol<PFN_cuGetProcAddress_v11030>(library, "cuGetProcAddress");
  const auto v2 = programs::Symbol<PFN_cuGetProcAddress_v12000>(library, "cuGetProcAddress_v2");

  std::ifstream table(argv[2]);
  std::string line;
  programs::Require(std::getline(table, line).good(), std::string("cannot read ") + argv[2]);
  while (std::getline(table, line)) {
    std::istringstream fields(line);
    std::string name;
    int version = 0;
    cuuint64_t flags = 0;
    std::getline(fields, name, '\t') >> version >> flags;

    // Not null to begin with, so that a failed lookup shows whether it wrote an answer.
    void* const untouched = &line;
    void* function = untouched;
    auto status = static_cast<CUdriverProcAddressQueryResult>(3);
    const CUresult result = old_abi ? v1(name.c_str(), &function, version, flags)
                                    : v2(name.c_str(), &function, version, flags, &status);
    std::cout << result << '\t' << status << '\t'
              << (function == untouched ? "untouched" : programs::Describe(function)) << '\n';
  }
}
