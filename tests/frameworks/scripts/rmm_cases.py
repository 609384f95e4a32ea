"""usage: rmm_cases.py CASE...

Each case is a step of that name. Most take a block of 32 MiB from a pool of 128 MiB, free it, and
keep one of 4 MiB.
"""

import ctypes
import os
import pickle
import sys
from pathlib import Path

import counters
import rmm
from rmm import mr
from rmm.pylibrmm import memory_resource as inner_module

MIB = 1 << 20
kept = []


def new_pool(pool_type=mr.PoolMemoryResource):
    return pool_type(mr.CudaMemoryResource(), initial_pool_size=128 * MIB)


def spike(resource):
    rmm.DeviceBuffer(size=32 * MIB, mr=resource)
    kept.append(rmm.DeviceBuffer(size=4 * MIB, mr=resource))


def pool_that_is_not_current():
    spike(new_pool())


def current_pool():
    mr.set_current_device_resource(new_pool())
    spike(mr.get_current_device_resource())


def arena():
    spike(mr.ArenaMemoryResource(mr.CudaMemoryResource(), arena_size=128 * MIB))


def bins_in_a_pool():
    bins = mr.BinningMemoryResource(pool := new_pool())
    bins.add_bin(4 * MIB, mr.FixedSizeMemoryResource(pool, 4 * MIB, blocks_to_preallocate=8))
    spike(bins)


def no_pool():
    spike(mr.CudaMemoryResource())


def cupys_pool_in_a_pool():
    import cupy
    from rmm.allocators.cupy import rmm_cupy_allocator

    mr.set_current_device_resource(new_pool())
    kept.append(pool := cupy.cuda.MemoryPool(rmm_cupy_allocator))
    pool.malloc(32 * MIB)
    kept.append(pool.malloc(4 * MIB))


def reinitialized():
    rmm.reinitialize(pool_allocator=True, initial_pool_size=128 * MIB)
    rmm.DeviceBuffer(size=32 * MIB)
    rmm.reinitialize()


def thread_without_the_gil():
    """A C++ thread allocates while another holds the GIL and waits for it."""
    mr.set_current_device_resource(new_pool())
    library = ctypes.CDLL(Path(rmm.__file__).parent / "librmm" / "_torch_allocator.so")
    ctypes.PyDLL(os.environ["WAITER"]).allocate_and_wait(library.allocate, 32 * MIB)


def bare_current_pool():
    pool = inner_module.PoolMemoryResource(mr.CudaMemoryResource(), initial_pool_size=0)
    mr.set_current_device_resource(mr.StatisticsResourceAdaptor(pool))


def bare_private_pool():
    spike(new_pool(inner_module.PoolMemoryResource))


def pool_behind_a_log():
    rmm.reinitialize(True, initial_pool_size=128 * MIB, logging=True)
    spike(mr.get_current_device_resource())


def inspected():
    """Prints what a program can learn of its pools."""

    class Named(mr.PoolMemoryResource):
        name = "mine"

        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.label = self.__class__.name

    def error_of(function, *args):
        try:
            function(*args)
        except Exception as error:
            return repr(error)

    rmm.reinitialize(pool_allocator=True, initial_pool_size="1MiB", maximum_pool_size="2MiB")
    current, upstream = mr.get_current_device_resource(), mr.CudaMemoryResource()
    bins = mr.BinningMemoryResource(upstream_mr=upstream)
    named = Named(upstream, MIB)
    types = [getattr(mr, name) for name in mr.__all__ if name[0].isupper()]
    for pool in (current, bins, named):
        print(type(pool).__name__, [one.__name__ for one in types if isinstance(pool, one)])
        print(type(pool) in types)
        print([hasattr(pool, name) for name in ("pool_size", "add_bin", "bin_mrs", "flush")])
        print(pool.get_upstream() is upstream, type(pool.upstream_mr).__name__)
    print(isinstance(current, inner_module.PoolMemoryResource))
    print(current.pool_size(), named.label, pickle.loads(pickle.dumps(type(current))).__name__)
    print(error_of(current.allocate, 4 * MIB), error_of(mr.PoolMemoryResource, "upstream"))
    print(error_of(rmm.reinitialize, *range(9)), mr.get_log_filenames())

    refused = []
    retrying = mr.FailureCallbackResourceAdaptor(current, lambda size: refused.append(size))
    print(error_of(retrying.allocate, 4 * MIB), refused)

    rmm.enable_logging()
    rmm.DeviceBuffer(size=1000)
    mr.get_current_device_resource().flush()
    print([line.split(",")[2] for line in Path(mr.get_log_filenames()[0]).read_text().split()])
    rmm.disable_logging()
    rmm.disable_logging()
    print(mr.get_current_device_resource() is current)


for case in sys.argv[1:]:
    with counters.step(case):
        globals()[case]()
