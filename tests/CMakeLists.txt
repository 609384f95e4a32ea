find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(cuda_programs)
add_subdirectory(cudasim)
add_subdirectory(gpu)
add_subdirectory(monitor_programs)
add_subdirectory(programs)
add_subdirectory(unit)
