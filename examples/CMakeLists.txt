add_executable(train_spirals train_spirals.cc)
target_link_libraries(train_spirals PRIVATE truepeak::header)

if(TRUEPEAK_BUILD_TESTS)
  add_executable(pool_server servers/pool_server.cc)
  target_include_directories(pool_server SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
  # The simulator's file stands for -lcuda. With no path to it, the result runs on a GPU as well.
  target_link_libraries(pool_server PRIVATE
    truepeak::header truepeak_cuda_headers nlohmann_json::nlohmann_json Threads::Threads
    $<TARGET_NAME_IF_EXISTS:PkgConfig::HTTPLIB> $<TARGET_FILE:cudasim_driver>)
  add_dependencies(pool_server cudasim_driver)
  set_target_properties(pool_server PROPERTIES SKIP_BUILD_RPATH ON)
  # The HTTP library's header takes long to optimise.
  target_compile_options(pool_server PRIVATE -O0)
endif()
