"""Spares a test's interpreter the full garbage collections, a quarter of a short script's time.

Each of them walks the million objects that a framework keeps for good. The young generations are
collected as usual, and `gc.collect()` still collects everything.
"""

import atexit
import gc
import os
import sys

gc.set_threshold(*gc.get_threshold()[:2], 1 << 30)


@atexit.register
def leave_the_objects_to_the_kernel():
    gc.freeze()
    if "triton" in sys.modules:
        # Its bindings would list each of their objects as a leak.
        sys.stderr.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
