"""Keeps blocks of 4, 8, 16... MiB, each from another way of handing work on, in two scopes."""

import asyncio
import contextvars
import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor

import truepeak


def keep(mib):
    ctypes.pythonapi.malloc(mib << 20)


async def keep_soon(mib):
    await asyncio.sleep(0)
    keep(mib)


async def request(name, scale, mine, others):
    with truepeak.scope(name):
        # From here on both scopes are open, on one thread.
        mine.set()
        await others.wait()
        keep(4 * scale)
        await asyncio.create_task(keep_soon(8 * scale))
        await asyncio.to_thread(keep, 16 * scale)
        await asyncio.get_running_loop().run_in_executor(pool, keep, 32 * scale)


async def main():
    first, second = asyncio.Event(), asyncio.Event()
    await asyncio.gather(request("a", 1, first, second), request("b", 2, second, first))


# Enough for each kind of node in the context's tree.
others = [contextvars.ContextVar(str(number)) for number in range(100)]
for variable in others:
    variable.set(b"\x05\x00")

pool = ThreadPoolExecutor(1)
asyncio.run(main())
# Its worker was started from a scope.
pool.submit(keep, 200).result()
with truepeak.scope("c"):
    thread = threading.Thread(target=contextvars.copy_context().run, args=[keep, 7])
    thread.start()
thread.join()
