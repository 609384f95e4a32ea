#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "analysis/symbols/function_names.h"
#include "analysis/symbols/libraries.h"

namespace truepeak {
namespace {

// The symbols are from g++. c++filt shows their declarations.
TEST(FunctionNames, LoseTheirReturnTypeTemplateArgumentsAndParameters) {
  const std::pair<const char*, const char*> cases[] = {
      {"_Z15construct_tableIiEvi", "construct_table"},
      {"_Z13make_operatorIiEvT_", "make_operator"},
      {"_Z14volatile_cacheIiEvT_", "volatile_cache"},
      {"_ZNKR1T4FindIiEEPKcT_", "T::Find"},
      {"_ZN1TmiIiEES_T_", "T::operator-"},
      {"_ZN1TltIiEEbT_", "T::operator<"},
      {"_ZN1TlsIiEES_T_", "T::operator<<"},
      {"_ZN1TptEv", "T::operator->"},
      {"_ZNV1TcvmEv", "T::operator unsigned long"},
      {"_ZN1TnaEm", "T::operator new[]"},
      {"_ZNK1TclEi", "T::operator()"},
      {"_Z5SmallILi1EENSt9enable_ifIXltT_Li3EEvE4typeEv", "Small"},
      {"_Z4LoadB2v2v", "Load"},
  };
  for (const auto& [symbol, name] : cases) EXPECT_EQ(ShortFunctionName(symbol), name) << symbol;
}

TEST(FunctionNames, LoseTheirVersionTheirAnonymousNamespaceAndTheMarksOfACompilersCopy) {
  EXPECT_EQ(ShortFunctionName("memcpy@@GLIBC_2.14"), "memcpy");
  EXPECT_EQ(ShortFunctionName("load.constprop.0.isra.0"), "load");
  EXPECT_EQ(ShortFunctionName("_ZN1T4FindEv.cold"), "T::Find");
  EXPECT_EQ(ShortFunctionName("_ZN3net12_GLOBAL__N_14LoadEv"), "net::Load");
}

TEST(FunctionNames, ThatCannotBeDemangledStayAsTheyAre) {
  EXPECT_EQ(ShortFunctionName("_Z99short"), "_Z99short");
  EXPECT_EQ(ShortFunctionName("i"), "i");
}

TEST(Libraries, TheFunctionsOfTruepeaksHeaderAreNotTheUsersWithOrWithoutLines) {
  EXPECT_TRUE(IsLibraryFunction("truepeak_pool_alloc", "/home/me/third_party/truepeak.h"));
  EXPECT_TRUE(IsLibraryFunction("truepeak_pool_alloc", ""));
  EXPECT_FALSE(IsLibraryFunction("truepeak_demo", "/home/me/truepeak/demo.c"));
}

bool RunsOwnCode(const std::vector<std::string>& command) {
  trace::Process process;
  process.mutable_argv()->Add(command.begin(), command.end());
  return RunsOwnCommand(process);
}

TEST(Libraries, OnlyTheInterpretersOwnOptionMakesAStringTheUsersCode) {
  EXPECT_TRUE(RunsOwnCode({"python3", "-c", "pass"}));
  EXPECT_TRUE(RunsOwnCode({"python3", "-X", "dev", "-uc", "pass", "from multiprocessing.x"}));
  EXPECT_TRUE(RunsOwnCode({"python3", "-cpass"}));
  EXPECT_FALSE(RunsOwnCode({"python3", "train.py", "-c", "config.yaml"}));
  EXPECT_FALSE(RunsOwnCode({"python3", "-m", "train", "-c", "config.yaml"}));
  EXPECT_FALSE(RunsOwnCode({"python3", "-", "-c", "config.yaml"}));
  EXPECT_FALSE(RunsOwnCode({"python3", "-c", "from multiprocessing.spawn import spawn_main"}));
}

TEST(Libraries, CompilersCachesAreKnownWhereverTheyAre) {
  const std::string inductor =
      "/scratch/cache/x4/cx4mgpl7bsd2ocvyfnbzcxk6mq3rw5hjt2ae7uidl4nfo6kgq3vz";
  const std::string triton = "/scratch/QLAEYTJR4KV5WSBGJKRUAKVP475DE47NW7P4XMI2RFXBOIE5TZ4Q/";
  EXPECT_TRUE(IsLibraryPython(inductor + ".py"));
  EXPECT_TRUE(IsLibraryBinary(inductor + ".main.so"));
  EXPECT_TRUE(IsLibraryBinary(triton + "cuda_utils.so"));
  EXPECT_TRUE(IsLibraryPython("/data/hf/modules/transformers_modules/org/model/modeling.py"));
}

TEST(Libraries, AFolderThatOnlyResemblesALibrarysIsTheUsers) {
  EXPECT_FALSE(IsLibraryPython("/home/me/torchinductor_benchmarks/train.py"));
  EXPECT_FALSE(IsLibraryPython("/home/me/lib/python3_tools/train.py"));
}

}  // namespace
}  // namespace truepeak
