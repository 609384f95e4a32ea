set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated}/proto)
set(protoc protobuf::protoc --experimental_allow_proto3_optional --proto_path=${PROJECT_SOURCE_DIR})

add_executable(generate_headers generate_headers.cc)
target_link_libraries(generate_headers PRIVATE protobuf::libprotobuf)
target_include_directories(generate_headers PRIVATE ${PROJECT_SOURCE_DIR})
# Replaces any sanitizer options, since this program is run by the build itself.
set_target_properties(generate_headers PROPERTIES COMPILE_OPTIONS -O0 LINK_OPTIONS "")
add_custom_command(OUTPUT ${generated}/proto/fields.h ${generated}/proto/views.h
  COMMAND ${protoc} --descriptor_set_out=trace.descriptors ${CMAKE_CURRENT_SOURCE_DIR}/trace.proto
  COMMAND generate_headers ${generated}/proto < trace.descriptors
  DEPENDS trace.proto generate_headers)

# The writing side, which is safe inside the traced program.
add_library(truepeak_wire STATIC
  ${generated}/proto/fields.h ${generated}/proto/views.h
  buffers.cc chunk_encoder.cc frame.cc frame_encoder.cc memory_limits.cc message_writer.cc
  records.cc seal.cc)
target_include_directories(truepeak_wire SYSTEM
  PUBLIC ${generated} ${ZSTD_INCLUDE_DIR}
  PRIVATE ${PROTOZERO_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(truepeak_wire PUBLIC truepeak_base ${ZSTD_STATIC_LIBRARY})
truepeak_guest_code(truepeak_wire)
# protozero's headers do not compile without exceptions, though the parts used here throw none.
set_source_files_properties(chunk_encoder.cc message_writer.cc
  PROPERTIES COMPILE_OPTIONS -fexceptions)

# The reading side: libprotobuf's classes, for the analyzer.
add_library(truepeak_schema STATIC)
foreach(name trace symbols)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name}.proto)
  add_custom_command(
    OUTPUT ${generated}/proto/${name}.pb.cc ${generated}/proto/${name}.pb.h
    COMMAND ${protoc} --cpp_out=${generated} ${source}
    DEPENDS ${source})
  target_sources(truepeak_schema PRIVATE ${generated}/proto/${name}.pb.cc)
endforeach()
target_include_directories(truepeak_schema SYSTEM PUBLIC ${generated})
target_link_libraries(truepeak_schema PUBLIC protobuf::libprotobuf)
target_compile_options(truepeak_schema PRIVATE -w)
