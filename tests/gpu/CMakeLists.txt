# The programs of scripts/gpu-check. They are copied to machines that have no compiler, so they bring
# their C++ runtime, and name no folder of this machine.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH $ORIGIN)
add_link_options(-static-libstdc++ -static-libgcc)
file(COPY_FILE ${TRUEPEAK_CUDART_SHARED} ${CMAKE_CURRENT_BINARY_DIR}/libcudart.so.13
  ONLY_IF_DIFFERENT)

add_library(gpu_scenarios OBJECT
  programs/capture.cc programs/context_end.cc programs/families.cc programs/granularity.cc
  programs/main.cc programs/over_quota.cc programs/tally.cc programs/waiting_free.cc)
target_link_libraries(gpu_scenarios PUBLIC truepeak_cuda_headers truepeak::header Threads::Threads)
truepeak_compile_in_batches(gpu_scenarios)

add_custom_target(gpu_programs)

function(add_gpu_program name source)
  add_executable(gpu_${name} ${source})
  set_target_properties(gpu_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(gpu_${name} PRIVATE gpu_scenarios ${ARGN})
  add_dependencies(gpu_programs gpu_${name})
endfunction()

# Only the simulator's file: its target would bring a definition that changes cuda.h.
add_gpu_program(linked programs/route_linked.cc $<TARGET_FILE:cudasim_driver>)
add_dependencies(gpu_linked cudasim_driver)
add_gpu_program(loaded programs/routes_loaded.cc)

add_library(gpu_runtime_routes OBJECT programs/routes_runtime.cc)
target_link_libraries(gpu_runtime_routes PRIVATE gpu_scenarios)
add_gpu_program(cudart_shared $<TARGET_OBJECTS:gpu_runtime_routes> ${TRUEPEAK_CUDART_SHARED})
add_gpu_program(cudart_static $<TARGET_OBJECTS:gpu_runtime_routes>
  ${TRUEPEAK_CUDART_STATIC} Threads::Threads ${CMAKE_DL_LIBS} rt)

# They have a folder of their own, which can go on LD_LIBRARY_PATH without the programs' libcudart.
function(add_gpu_preload name)
  add_library(gpu_${name} MODULE ${ARGN})
  target_include_directories(gpu_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(gpu_${name} PRIVATE truepeak_cuda_headers ${CMAKE_DL_LIBS})
  # Their dlsym needs its tail calls in any type of build.
  target_compile_options(gpu_${name} PRIVATE -O2 -fno-exceptions)
  target_link_options(gpu_${name} PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
  set_target_properties(gpu_${name} PROPERTIES
    CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/preloads)
  add_dependencies(gpu_programs gpu_${name})
endfunction()

add_gpu_preload(call_log preloads/call_log.cc preloads/log_line.cc)
add_gpu_preload(quota preloads/quota.cc)
