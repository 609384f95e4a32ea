add_library(truepeak_http STATIC http_server.cc)
target_include_directories(truepeak_http PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(truepeak_http SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
target_link_libraries(truepeak_http PUBLIC absl::statusor absl::strings Threads::Threads
  PRIVATE $<TARGET_NAME_IF_EXISTS:PkgConfig::HTTPLIB>)

# Objects, since they call back into the command.
add_library(truepeak_live_commands OBJECT
  metrics.cc options.cc screen.cc serve.cc signals.cc terminal.cc text_lines.cc watch.cc)
target_link_libraries(truepeak_live_commands PUBLIC
  truepeak_follow truepeak_formats truepeak_http absl::time)
truepeak_compile_in_batches(truepeak_live_commands)
target_link_libraries(truepeak PRIVATE truepeak_live_commands)
