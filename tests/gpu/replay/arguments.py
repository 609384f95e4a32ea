"""Rebuilds the arguments of a logged call. The C types in the log say what each one is."""

import ctypes
import re
from dataclasses import dataclass
from typing import Any

from replay.objects import ADDRESS_TYPES, HANDLE_TYPES, Objects

_WORD_BYTES = 8


def number(data: bytes) -> int:
    return int.from_bytes(data, "little")


@dataclass
class Pointee:
    """What a pointer argument points at: in the log after the call, and in this process."""

    name: str
    kind: str
    is_const: bool
    logged: bytes
    buffer: "ctypes.Array[ctypes.c_char]"

    @property
    def is_object(self) -> bool:
        return self.kind in HANDLE_TYPES | ADDRESS_TYPES


class Arguments:
    """Raises Untranslatable."""

    def __init__(self, line: dict[str, Any], objects: Objects) -> None:
        parameters = re.findall(r"(const )?(\w[\w *]*?) ?\b(\w+)[,)]", line["parameters"])
        triples = list(zip(parameters, line["before"], line["after"], strict=True))
        # Each function that makes or registers a block has its size as the first size_t.
        self.size_bytes = next((size for (_, kind, _), size, _ in triples if kind == "size_t"), 0)
        if line["call"].startswith("cuMemHostRegister") and line["result"] == 0:
            objects.add_host_memory(line["before"][0], self.size_bytes)

        self.values: list[object] = []
        self.outputs: list[Pointee] = []
        for (const, kind, name), before, after in triples:
            if before is None or (kind == "char*" and not before):
                self.values.append(None)
            elif kind == "char*":
                text = before.encode() if const else ctypes.create_string_buffer(self.size_bytes)
                self.values.append(text)
            elif isinstance(before, int):
                self.values.append(ctypes.c_uint64(objects.translate(kind, before)))
            else:
                data = bytes.fromhex(before)
                buffer = ctypes.create_string_buffer(data, len(data))
                self._add(
                    Pointee(name, kind[:-1], bool(const), bytes.fromhex(after), buffer), objects
                )

    def _add(self, pointee: Pointee, objects: Objects) -> None:
        if not pointee.is_const:
            self.outputs.append(pointee)
        elif pointee.is_object:
            translated = objects.translate(pointee.kind, number(pointee.buffer.raw))
            pointee.buffer.raw = translated.to_bytes(_WORD_BYTES, "little")
        self.values.append(pointee.buffer)
