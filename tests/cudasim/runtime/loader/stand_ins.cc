// PyTorch's and JAX's RPATH comes before LD_LIBRARY_PATH and leads to NVIDIA's wheels, but a
// library that is already loaded comes before both. Preloading the stand-ins themselves would make
// their symbols global, and CUDA 13's would then take the calls that TensorFlow means for CUDA
// 12's.

#include <dlfcn.h>

#include <initializer_list>

namespace {

[[gnu::constructor]] void LoadStandIns() {
  for (const char* name : {"libcudart.so.13", "libcublas.so.13", "libcublasLt.so.13",
                           "libcudart.so.12", "libcublas.so.12", "libcublasLt.so.12",
                           "libcudnn.so.9", "libcupti.so.13", "libcupti.so.12"}) {
    dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  }
}

}  // namespace
