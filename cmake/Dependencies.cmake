# Everything here comes from the system. All that is missing is reported at once.
set(missing_things "")
set(missing_packages "")
macro(truepeak_require found what debian_packages)
  if(NOT ${found})
    string(APPEND missing_things "\n  ${what}")
    string(APPEND missing_packages " ${debian_packages}")
  endif()
endmacro()

find_package(Threads REQUIRED)
find_package(absl QUIET)
truepeak_require(absl_FOUND "Abseil" libabsl-dev)
find_package(CLI11 QUIET)
truepeak_require(CLI11_FOUND "CLI11" libcli11-dev)
find_package(nlohmann_json QUIET)
truepeak_require(nlohmann_json_FOUND "nlohmann/json" nlohmann-json3-dev)
find_package(Protobuf QUIET)
truepeak_require(Protobuf_FOUND "protobuf" libprotobuf-dev)
truepeak_require(Protobuf_PROTOC_EXECUTABLE "protoc" protobuf-compiler)
find_package(ZLIB QUIET)
truepeak_require(ZLIB_FOUND "zlib" zlib1g-dev)

# Debian ships cpp-httplib as a library, whose header needs the definitions that pkg-config gives.
# Elsewhere it is only a header.
find_path(HTTPLIB_INCLUDE_DIR httplib.h)
truepeak_require(HTTPLIB_INCLUDE_DIR "cpp-httplib" libcpp-httplib-dev)
find_library(HTTPLIB_LIBRARY cpp-httplib)
if(HTTPLIB_LIBRARY)
  find_package(PkgConfig QUIET)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(HTTPLIB QUIET IMPORTED_TARGET cpp-httplib)
  endif()
  truepeak_require(HTTPLIB_FOUND "pkg-config, with cpp-httplib.pc" pkg-config)
endif()

find_path(ISAL_INCLUDE_DIR isa-l/crc.h)
find_library(ISAL_LIBRARY isal)
truepeak_require(ISAL_LIBRARY "ISA-L" libisal-dev)
find_path(LIBDW_INCLUDE_DIR elfutils/libdwfl.h)
find_library(LIBDW_LIBRARY dw)
find_library(LIBELF_LIBRARY elf)
truepeak_require(LIBDW_INCLUDE_DIR "libdw, of elfutils" libdw-dev)
find_path(PROTOZERO_INCLUDE_DIR protozero/varint.hpp)
truepeak_require(PROTOZERO_INCLUDE_DIR "protozero" libprotozero-dev)
find_path(UNWIND_INCLUDE_DIR libunwind-x86_64.h)
find_library(UNWIND_LIBRARY libunwind.so.8)
truepeak_require(UNWIND_INCLUDE_DIR "libunwind (not LLVM's)" libunwind-dev)
find_path(XXHASH_INCLUDE_DIR xxhash.h)
truepeak_require(XXHASH_INCLUDE_DIR "xxHash" libxxhash-dev)
find_path(ZSTD_INCLUDE_DIR zstd.h)
# zstd is linked statically, because the recorder may need nothing but glibc at load time.
find_library(ZSTD_STATIC_LIBRARY libzstd.a)
truepeak_require(ZSTD_STATIC_LIBRARY "zstd, as a static library" libzstd-dev)
find_program(PATCHELF patchelf)
truepeak_require(PATCHELF "patchelf" patchelf)

find_file(TRUEPEAK_DYGRAPHS dygraph.min.js PATHS /usr/share/javascript/dygraphs
  DOC "dygraphs 2, the HTML report's chart library")
truepeak_require(TRUEPEAK_DYGRAPHS "dygraph.min.js, version 2 (-DTRUEPEAK_DYGRAPHS=FILE)"
  libjs-dygraphs)
find_file(TRUEPEAK_DYGRAPHS_LICENSE copyright PATHS /usr/share/doc/libjs-dygraphs NO_DEFAULT_PATH
  DOC "The licence of dygraphs, which every page carries")
truepeak_require(TRUEPEAK_DYGRAPHS_LICENSE
  "the licence of dygraphs (-DTRUEPEAK_DYGRAPHS_LICENSE=FILE)" "")

if(missing_things)
  message(FATAL_ERROR "To build truepeak from source, this system still needs:${missing_things}\n"
    "On Debian or Ubuntu:\n  sudo apt-get install${missing_packages}\n"
    "Elsewhere, install their development packages, and name any unusual prefix in the variable "
    "CMAKE_PREFIX_PATH. The wheel needs none of them; see docs/install.md.")
endif()

# Settings for code that runs inside the traced program.
function(truepeak_guest_code target)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
  # Unwind tables stay, so that the program's exceptions and cancellations pass through hooks.
  target_compile_options(${target} PRIVATE
    -fno-exceptions -fno-rtti -fno-threadsafe-statics -fasynchronous-unwind-tables
    -ffunction-sections -fdata-sections)
endfunction()
