/* Steps, scopes and pools for truepeak.
 *
 * Copy this header or add its folder to the include path. There is no truepeak library to link
 * (before glibc 2.34, add -ldl), and the calls do nothing in a program that is not being recorded.
 * All of them may be called from any thread. Names longer than 300 bytes are cut.
 */
#ifndef TRUEPEAK_H_
#define TRUEPEAK_H_

#include <dlfcn.h>
#include <string.h>

#ifdef __cplusplus
#define TRUEPEAK_INTERNAL_NULL nullptr
#else
#define TRUEPEAK_INTERNAL_NULL NULL
#endif

/* Calls the recorder's function of that name, if the recorder is loaded. Looks it up only once. */
#define TRUEPEAK_INTERNAL_CALL(name, parameters, arguments)           \
  static void* cached_symbol;                                         \
  static int looked_up;                                               \
  void* symbol;                                                       \
  void(*function) parameters;                                         \
  if (!__atomic_load_n(&looked_up, __ATOMIC_ACQUIRE)) {               \
    symbol = dlsym(TRUEPEAK_INTERNAL_NULL /* RTLD_DEFAULT */, #name); \
    if (!symbol) (void)dlerror();                                     \
    __atomic_store_n(&cached_symbol, symbol, __ATOMIC_RELAXED);       \
    __atomic_store_n(&looked_up, 1, __ATOMIC_RELEASE);                \
  }                                                                   \
  symbol = __atomic_load_n(&cached_symbol, __ATOMIC_RELAXED);         \
  if (!symbol) return;                                                \
  memcpy(&function, &symbol, sizeof function);                        \
  function arguments

/* Begins a step of the whole process, and ends any open one. `phase` is "train", "validation" or
 * any other name; a null or empty one means "train". */
static __inline__ void truepeak_step_begin(const char* phase) {
  TRUEPEAK_INTERNAL_CALL(truepeak_step_begin, (const char*), (phase));
}

static __inline__ void truepeak_step_end(void) {
  TRUEPEAK_INTERNAL_CALL(truepeak_step_end, (void), ());
}

/* Opens a named scope on the calling thread. Scopes nest. What is allocated in one counts for it
 * until it is freed. "(shared)" is for memory that serves all scopes. */
static __inline__ void truepeak_scope_push(const char* name) {
  TRUEPEAK_INTERNAL_CALL(truepeak_scope_push, (const char*), (name));
}

static __inline__ void truepeak_scope_pop(void) {
  TRUEPEAK_INTERNAL_CALL(truepeak_scope_pop, (void), ());
}

/* Says that a pool has handed out a block, of device or host memory: the address tells which. Call
 * it after the block is taken. `pool` is any address that tells the pool from others. The block
 * from the CUDA driver around it then counts as reserved, and only the pool's blocks as used. A
 * null or empty block is ignored, and one that is reported again takes the new size. */
static __inline__ void truepeak_pool_alloc(const void* pool, const void* block, size_t size_bytes) {
  TRUEPEAK_INTERNAL_CALL(truepeak_pool_alloc, (const void*, const void*, size_t),
                         (pool, block, size_bytes));
}

/* Call it before the pool can hand the block to another thread. An unknown block is ignored. */
static __inline__ void truepeak_pool_free(const void* pool, const void* block) {
  TRUEPEAK_INTERNAL_CALL(truepeak_pool_free, (const void*, const void*), (pool, block));
}

#undef TRUEPEAK_INTERNAL_CALL
#undef TRUEPEAK_INTERNAL_NULL

#endif /* TRUEPEAK_H_ */
