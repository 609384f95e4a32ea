"""Takes memory in two steps, and prints this process's row in NVML at the end of each."""

import json
import os

from bindings import Card, Device, unsupported

import truepeak

NOT_AVAILABLE = (1 << 64) - 1

device = Device()
device.make_current()
for size_bytes in (1, (100 << 20) + 1):
    with truepeak.step("grow"):
        device.allocate(size_bytes)
        device.settle()
    try:
        row_bytes = Card(device).bytes_by_pid().get(os.getpid(), 0)
    except OSError as error:
        unsupported(f"NVML cannot be used: {error}")
    if row_bytes in (0, NOT_AVAILABLE):
        unsupported("NVML has no figure for this pid, as in many containers")
    print(json.dumps({"phase": "grow", "ends": {"cuda0.process": row_bytes}}))
