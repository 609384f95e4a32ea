"""Exits while daemon threads are deep in Python code, and allocate without the GIL."""

import ctypes
import sys
import threading

churn = ctypes.CDLL(sys.argv[1]).churn
started = threading.Semaphore(0)


def descend(depth):
    if depth:
        return descend(depth - 1)
    started.release()
    return churn()


for _ in range(4):
    threading.Thread(target=descend, args=(250,), daemon=True).start()
for _ in range(4):
    started.acquire()
