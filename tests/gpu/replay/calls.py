"""Makes each call of one process's log, and compares the answers."""

import ctypes
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from replay.arguments import Arguments, Pointee, number
from replay.objects import Objects, Untranslatable

Line = dict[str, Any]


@dataclass
class Outcome:
    replayed: int = 0
    # Each remark, with the numbers of the lines that it is about.
    differences: dict[str, list[int]] = field(default_factory=dict)
    skipped: dict[str, list[int]] = field(default_factory=dict)


class _Simulator:
    def __init__(self) -> None:
        self._driver = ctypes.CDLL("libcuda.so.1")
        # A log may ask for more managed memory than a card has, which can hang a real one.
        if not hasattr(self._driver, "cudasim_usage"):
            raise OSError("libcuda.so.1 is not the simulator; use scripts/cudasim")
        self._objects = Objects(self._driver)

    def differences(self, line: Line) -> list[str]:
        if "unlogged" in line:
            raise Untranslatable("some of its calls are not in the log")
        if "dlsym" in line:
            exported = hasattr(self._driver, line["dlsym"])
            return list(_compare_presence(line["dlsym"], line["found"], exported))
        return list(self._call(line))

    def _call(self, line: Line) -> Iterator[str]:
        name = line["call"]
        if not hasattr(self._driver, name):
            yield f"{name} is not simulated"
            return
        context = self._objects.translate("CUcontext", line["context"])
        self._driver.cuCtxSetCurrent(ctypes.c_void_p(context))
        arguments = Arguments(line, self._objects)
        result = self._driver[name](*arguments.values)
        is_lookup = name.startswith("cuGetProcAddress")
        if result != line["result"]:
            subject = f"{name} of {line['before'][0]}" if is_lookup else name
            yield f"{subject} gave {line['result']}, and the simulator {result}"
        if line["result"] != 0:
            return
        if is_lookup:
            if result == 0:
                yield from self._compare_lookup(line, arguments.outputs[0])
            return
        for output in arguments.outputs:
            logged, simulated = number(output.logged), number(output.buffer.raw)
            if output.is_object:
                made = simulated if result == 0 else None
                self._objects.bind(output.kind, logged, made, arguments.size_bytes)
            elif result == 0 and logged != simulated:
                yield f"{name} set *{output.name} to {logged}, and the simulator to {simulated}"

    def _compare_lookup(self, line: Line, function: Pointee) -> Iterator[str]:
        name, _, version, *_ = line["before"]
        subject, answer = f"{name} of version {version}", number(function.buffer.raw)
        yield from _compare_presence(subject, number(function.logged) != 0, answer != 0)
        if answer and (symbol := line.get("symbol")):
            export = getattr(self._driver, symbol, None)
            if export is None or ctypes.cast(export, ctypes.c_void_p).value != answer:
                yield f"{subject} was {symbol}, and is another function on the simulator"


def _compare_presence(subject: str, logged: bool, simulated: bool) -> Iterator[str]:
    if logged and not simulated:
        yield f"{subject} is not simulated"
    elif simulated and not logged:
        yield f"{subject} was not found, but is simulated"


def replay(log: str) -> Outcome:
    # What follows the last line's end was cut short by a kill.
    lines: list[Line] = [json.loads(text) for text in log.split("\n")[:-1]]
    if not lines:
        raise ValueError("the log is empty")
    for line in lines:
        if "device_bytes" in line:
            os.environ.setdefault("CUDASIM_DEVICE_BYTES", str(line["device_bytes"]))
    simulator, outcome = _Simulator(), Outcome()
    # A capture's rules depend on the thread, so each logged thread has one here. They take turns.
    threads: dict[int, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(1))
    for line_number, line in enumerate(lines, start=1):
        try:
            differences = (
                threads[line.get("thread", 0)].submit(simulator.differences, line).result()
            )
        except Untranslatable as reason:
            words = f"{line.get('call') or line['unlogged']} is left out: {reason}"
            outcome.skipped.setdefault(words, []).append(line_number)
            continue
        outcome.replayed += 1
        for words in differences:
            outcome.differences.setdefault(words, []).append(line_number)
    return outcome
