# Finds the headers of NVML, CUPTI and NVTX. Many toolkits are installed without some of them, so
# scripts/setup unpacks NVIDIA's wheels, which also fixes the version that the tests see.
set(TRUEPEAK_CUDA_TOOLS_ROOT "" CACHE PATH
  "A full CUDA 13 toolkit, or the wheels of requirements/cuda-tools.txt unpacked together")

set(cuda_tools_roots
  ${TRUEPEAK_CUDA_TOOLS_ROOT}
  $ENV{TRUEPEAK_CACHE_DIR}/cuda-tools/nvidia/cu13
  $ENV{XDG_CACHE_HOME}/truepeak/cuda-tools/nvidia/cu13
  $ENV{HOME}/.cache/truepeak/cuda-tools/nvidia/cu13
  ${cuda_roots})

add_library(truepeak_cuda_tools_headers INTERFACE)
target_link_libraries(truepeak_cuda_tools_headers INTERFACE truepeak_cuda_headers)
foreach(header nvml.h cupti_activity.h nvtx3/nvToolsExt.h)
  unset(folder)
  find_path(folder ${header} HINTS ${cuda_tools_roots}
    PATH_SUFFIXES ${cuda_suffixes} extras/CUPTI/include NO_CACHE)
  if(NOT folder)
    message(FATAL_ERROR "${header} not found. Use scripts/build, or set TRUEPEAK_CUDA_TOOLS_ROOT.")
  endif()
  target_include_directories(truepeak_cuda_tools_headers SYSTEM INTERFACE ${folder})
endforeach()
