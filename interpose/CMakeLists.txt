add_subdirectory(live)

add_library(truepeak_preload SHARED
  dlsym_hook.cc load.cc
  core/buffers_file.cc core/clock.cc core/disk_room.cc core/imports.cc core/kept_file.cc
  core/lease.cc core/loaded_objects.cc core/process_message.cc core/recorder.cc core/run_folder.cc
  core/sampler.cc core/settings.cc core/standard_error.cc core/streams.cc core/summary_tail.cc
  core/pid_namespace.cc core/symbols.cc core/workspace.cc
  cuda/arrays.cc cuda/blocks.cc cuda/devices.cc cuda/driver.cc cuda/graphs.cc
  cuda/memory_pools.cc cuda/routes.cc
  host/allocator.cc host/internal_heap.cc host/malloc_hooks.cc host/mmap_hooks.cc host/new_hooks.cc
  markers/markers.cc
  monitors/cupti.cc monitors/cupti_library.cc monitors/monitors.cc monitors/nvml_library.cc
  monitors/nvml_sampler.cc
  nvtx/injection.cc nvtx/names.cc nvtx/ranges.cc
  plugins/deep_binding.cc plugins/search_order.cc
  pools/bfc.cc pools/bfc_vtables.cc pools/captured_tensors.cc pools/recognition.cc
  pools/reported_blocks.cc pools/tensorflow_host.cc pools/torch.cc pools/vtable_slots.cc
  process/child_environment.cc process/exec_hooks.cc process/exit_hooks.cc process/library_path.cc
  process/python_hooks.cc process/wait_hooks.cc
  scopes/hooked_call.cc scopes/python_context.cc scopes/saved_models.cc scopes/shared_memory.cc
  scopes/tensorflow_threads.cc scopes/thread_scopes.cc scopes/torch_threads.cc
  stacks/autograd.cc stacks/definitions.cc stacks/jax_calls.cc stacks/libunwind.cc stacks/names.cc
  stacks/native_code.cc stacks/native_frames.cc stacks/python_frames.cc stacks/python_lines.cc
  stacks/python_objects.cc stacks/python_runtime.cc stacks/scopes.cc stacks/stack_memory.cc
  stacks/stacks.cc stacks/table.cc stacks/tensorflow_ops.cc stacks/walk_memo.cc)
add_dependencies(truepeak_preload truepeak_unwind)
target_include_directories(truepeak_preload SYSTEM PRIVATE
  ${UNWIND_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
set_source_files_properties(stacks/libunwind.cc PROPERTIES
  COMPILE_DEFINITIONS TRUEPEAK_UNWIND_LIBRARY="${TRUEPEAK_UNWIND_LIBRARY}")
truepeak_guest_code(truepeak_preload)
# Not core, host or stacks: what is inlined there decides the time that each malloc takes, and how
# much of the program's stack.
truepeak_compile_folders_in_batches(truepeak_preload cuda monitors nvtx plugins pools process scopes)
# The compiler must not reason about malloc here, nor turn one hook into a call to another.
target_compile_options(truepeak_preload PRIVATE
  -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-realloc -fno-builtin-free)
target_link_libraries(truepeak_preload PRIVATE
  truepeak_live truepeak_wire truepeak_cuda_tools_headers Threads::Threads ${CMAKE_DL_LIBS})
# `-z now`: lazy binding would run the loader, and its large stack frame, inside hooks.
target_link_options(truepeak_preload PRIVATE
  -static-libstdc++ -static-libgcc
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--exclude-libs,ALL LINKER:--gc-sections LINKER:--as-needed
  LINKER:-z,defs LINKER:-z,now LINKER:-z,nodelete LINKER:--hash-style=gnu)
set_target_properties(truepeak_preload PROPERTIES
  OUTPUT_NAME truepeak
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
