set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/cuda_programs)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

# Position-independent, so that a function's address is the function's own and not a PLT stub's.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include(CheckPIESupported)
check_pie_supported(LANGUAGES CXX)
find_package(Threads REQUIRED)

add_library(cuda_program_support STATIC calls.cc driver.cc graph_builder.cc step.cc)
target_link_libraries(cuda_program_support
  PUBLIC cudasim_headers Threads::Threads ${CMAKE_DL_LIBS}
  PRIVATE host_support truepeak::header)
truepeak_compile_in_batches(cuda_program_support)

add_library(cuda_scenarios OBJECT)
truepeak_add_folders(cuda_scenarios BATCHED random scenarios)
target_include_directories(cuda_scenarios PRIVATE .)
target_link_libraries(cuda_scenarios PUBLIC cuda_program_support)

add_custom_target(cuda_programs)

function(add_cuda_program name source)
  add_executable(cuda_${name} ${source})
  set_target_properties(cuda_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(cuda_${name} PRIVATE ${ARGN} cuda_program_support)
  add_dependencies(cuda_programs cuda_${name})
endfunction()

add_cuda_program(linked routes_linked.cc cuda_scenarios cudasim_driver)
add_cuda_program(loaded routes_loaded.cc cuda_scenarios)
add_cuda_program(lookups lookups.cc)
add_cuda_program(probe probe.cc)

add_library(cudart_slots OBJECT cudart_slots.cc)
target_link_libraries(cudart_slots PRIVATE cuda_program_support)
add_cuda_program(cudart_shared $<TARGET_OBJECTS:cudart_slots> ${TRUEPEAK_CUDART_SHARED})
add_cuda_program(cudart_static $<TARGET_OBJECTS:cudart_slots> ${TRUEPEAK_CUDART_STATIC} rt)

add_library(cuda_forwarding_interposer MODULE forwarding_interposer.cc)
set_target_properties(cuda_forwarding_interposer PROPERTIES OUTPUT_NAME forwarding_interposer)
target_link_libraries(cuda_forwarding_interposer PRIVATE cudasim_headers ${CMAKE_DL_LIBS})
add_dependencies(cuda_programs cuda_forwarding_interposer)

add_cuda_program(hazards hazards.cc cudasim_driver)
set_target_properties(cuda_hazards PROPERTIES ENABLE_EXPORTS ON)
add_library(cuda_hazards_plugin MODULE hazards_plugin.cc)
set_target_properties(cuda_hazards_plugin PROPERTIES OUTPUT_NAME hazards_plugin)
add_dependencies(cuda_programs cuda_hazards_plugin)

add_library(cuda_sleeping_allocator MODULE sleeping_allocator.cc)
# With no RPATH to the simulator, it takes whichever driver the process has.
set_target_properties(cuda_sleeping_allocator PROPERTIES
  OUTPUT_NAME sleeping_allocator SKIP_BUILD_RPATH ON)
target_link_libraries(cuda_sleeping_allocator PRIVATE cudasim_driver)
add_dependencies(cuda_programs cuda_sleeping_allocator)
