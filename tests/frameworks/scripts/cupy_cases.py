"""usage: cupy_cases.py CASE...

Each case is a step of that name. Most take a block of 64 MiB, free it, and keep one of 4 MiB.
"""

import signal
import sys
import threading
import time

import counters
import cupy

MIB = 1 << 20
kept = []


def spike(allocator):
    with cupy.cuda.using_allocator(allocator):
        cupy.empty(64 * MIB, "uint8")
        kept.append(cupy.empty(4 * MIB, "uint8"))


def default_pool():
    spike(cupy.get_default_memory_pool().malloc)


def own_pool():
    kept.append(pool := cupy.cuda.MemoryPool())
    spike(pool.malloc)


def pool_in_a_pool():
    kept.append(outer := cupy.cuda.MemoryPool())
    kept.append(inner := cupy.cuda.MemoryPool(outer.malloc))
    spike(inner.malloc)


def pool_of_async_blocks():
    kept.append(pool := cupy.cuda.MemoryPool(cupy.cuda.malloc_async))
    spike(pool.malloc)


def async_pool():
    kept.append(pool := cupy.cuda.MemoryAsyncPool())
    spike(pool.malloc)


def no_pool():
    spike(lambda size: cupy.cuda.MemoryPointer(cupy.cuda.Memory(size), 0))


def managed_pool():
    kept.append(pool := cupy.cuda.MemoryPool(cupy.cuda.malloc_managed))
    spike(pool.malloc)


def pinned_pool():
    cupy.cuda.alloc_pinned_memory(64 * MIB)


def only_imported():
    print(threading.local.__module__)
    cupy.cuda.Device(0).synchronize()
    with counters.memory_from_the_driver(64 * MIB):
        pass


def hook_removed():
    default_pool()
    cupy.cuda.memory_hook.get_memory_hooks().clear()
    default_pool()


def interrupted():
    """Prints how many of 200 interrupts arrived, and how many bytes leaked."""
    pool, arrived = cupy.get_default_memory_pool(), 0
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for _ in range(200):
        try:
            signal.setitimer(signal.ITIMER_REAL, 1e-4)
            deadline = time.monotonic() + 0.1
            while time.monotonic() < deadline:
                pool.malloc(MIB)
            time.sleep(0.1)
        except KeyboardInterrupt:
            arrived += 1
    print(arrived, pool.used_bytes())


for case in sys.argv[1:]:
    with counters.step(case):
        globals()[case]()
