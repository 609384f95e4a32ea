"""Allocates from many kinds of frame, and prints each block's size and stack as Python sees it."""

import asyncio
import ctypes
import json
import sys
import threading

# A CDLL gives up the GIL for each call, and a PyDLL keeps it.
WITHOUT_GIL, WITH_GIL = ctypes.CDLL(None).malloc, ctypes.PyDLL(None).malloc
blocks = []


def stack():
    frames, frame = [], sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.insert(0, [code.co_filename, name, frame.f_lineno])
        frame = frame.f_back
    return frames


def allocate(malloc=WITHOUT_GIL):
    size_bytes = (1 << 20) + len(blocks)
    blocks.append((size_bytes, malloc(size_bytes) and stack()))


def generator():
    allocate()
    yield
    allocate()


async def coroutine():
    await asyncio.sleep(0)
    allocate()


class Thing:
    def __init__(self, wanted=True):
        if wanted:
            allocate(WITH_GIL)

    @property
    def größe_大(self):
        return allocate()


def recurse(depth):
    return recurse(depth - 1) if depth else allocate()


def hot(last):
    """The interpreter specialises code that has run often."""
    Thing(last)


def run(source, path):
    exec(compile(source, path, "exec"), {"allocate": allocate})


list(generator())
asyncio.run(coroutine())
Thing().größe_大  # noqa: B018
recurse(100)
[allocate() for _ in range(1)]
sorted([0], key=lambda _: allocate())
for turn in range(5001):
    hot(turn == 5000)
try:
    raise ValueError
except ValueError:
    allocate()

thread = threading.Thread(target=allocate)
thread.start()
thread.join()

# Line tables with long jumps both ways; paths of each width; and code at a freed one's address.
run("x = 1\n" * 300 + "\n" * 5000 + "allocate(\n" + "\n" * 200 + ")", "/far.py")
for path in ("/é.py", "/模型.py", "/🙂.py", "/" + "long/" * 90 + "x.py"):
    run("allocate()", path)
for blank_lines in range(8):
    run("\n" * blank_lines + "allocate()", "/same.py")

assert sys.gettrace() is None and sys.getprofile() is None
json.dump(blocks, sys.stdout)
