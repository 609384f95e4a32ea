// The methods of the MemoryHook that python/truepeak/_auto/cupy_pools.py gives CuPy.
//
// They are C functions because CuPy calls them from a destructor. A KeyboardInterrupt or a
// RecursionError in a method written in Python would be swallowed there, and the block would leak.
//
// CuPy does not say which pool a block is from, so all share one id. That also suits a pool that
// takes its slabs from another: the first block has its slab's address, and so replaces the slab.

#include <dlfcn.h>

#include <atomic>
#include <cstdint>

#include "interpose/api/reported_blocks.h"
#include "interpose/loader/symbols.h"
#include "interpose/recorder/event_writer.h"
#include "interpose/runtime/export.h"

namespace truepeak::pools::cupy {
namespace {

// PyObject and PyMethodDef, of Python's stable ABI.
struct Object;
struct Method {
  const char* name;
  Object* (*function)(Object* self, Object* arguments, Object* keywords);
  int flags;
  const char* documentation;
};
// METH_VARARGS | METH_KEYWORDS
constexpr int kTakesKeywords = 3;

struct Python {
  Object* (*item_named)(Object* dictionary, const char* name);
  uint64_t (*to_integer)(Object* number);
  void (*handled_exception)(Object** type, Object** value, Object** traceback);
  int (*is_exception_of)(Object* given, Object* type);
  void (*retain)(Object* object);
  void (*release)(Object* object);
  Object* none;
  Object** memory_error;
};

constinit Python python = {};
constinit const void* pool = nullptr;
constinit std::atomic<int64_t> used_bytes = 0;

uint64_t Argument(Object* keywords, const char* name) {
  Object* number = keywords != nullptr ? python.item_named(keywords, name) : nullptr;
  if (number != nullptr) return python.to_integer(number);
  static constinit std::atomic_flag warned;
  if (!warned.test_and_set()) {
    RecordNotice("pool_mismatch", "CuPy did not pass ", name,
                 " to its MemoryHook, so the figures for its pool are approximate");
  }
  return 0;
}

// CuPy reports a request that raised any exception alike, from a `finally` clause.
bool IsHandlingMemoryError() {
  Object* parts[3] = {};
  python.handled_exception(&parts[0], &parts[1], &parts[2]);
  const bool matches = python.is_exception_of(parts[0], *python.memory_error) != 0;
  for (Object* part : parts) python.release(part);
  return matches;
}

Object* None() {
  python.retain(python.none);
  return python.none;
}

Object* AfterMalloc(Object*, Object*, Object* keywords) {
  const uint64_t size_bytes = Argument(keywords, "mem_size");
  if (const uint64_t block = Argument(keywords, "mem_ptr")) {
    used_bytes += static_cast<int64_t>(size_bytes);
    ReportAllocation(pool, reinterpret_cast<const void*>(block), size_bytes);
  } else if (size_bytes != 0 && IsHandlingMemoryError()) {
    ReportDeviceFailure(size_bytes);
  }
  return None();
}

Object* BeforeFree(Object*, Object*, Object* keywords) {
  used_bytes -= static_cast<int64_t>(Argument(keywords, "mem_size"));
  ReportFree(pool, reinterpret_cast<const void*>(Argument(keywords, "mem_ptr")));
  return None();
}

}  // namespace

// The exports below are for python/truepeak/_recorder.py.

// Adds the methods to a Python module, unless the interpreter lacks a function that they need.
TRUEPEAK_EXPORT void truepeak_cupy_methods(Object* module) {
  static constinit Method methods[] = {{"malloc_postprocess", AfterMalloc, kTakesKeywords, nullptr},
                                       {"free_preprocess", BeforeFree, kTakesKeywords, nullptr},
                                       {}};
  const auto find = [](auto*& symbol, const char* name) {
    return Resolve(symbol, RTLD_DEFAULT, name);
  };
  int (*add_functions)(Object*, Method*) = nullptr;
  if (find(add_functions, "PyModule_AddFunctions") &&
      find(python.item_named, "PyDict_GetItemString") &&
      find(python.to_integer, "PyLong_AsUnsignedLongLongMask") &&
      find(python.handled_exception, "PyErr_GetExcInfo") &&
      find(python.is_exception_of, "PyErr_GivenExceptionMatches") &&
      find(python.retain, "Py_IncRef") && find(python.release, "Py_DecRef") &&
      find(python.none, "_Py_NoneStruct") && find(python.memory_error, "PyExc_MemoryError")) {
    pool = NewPoolId();
    add_functions(module, methods);
  }
}

TRUEPEAK_EXPORT int64_t truepeak_cupy_used_bytes() { return used_bytes; }

}  // namespace truepeak::pools::cupy
