"""Finds out what the machine has, before any check runs."""

import os
from dataclasses import replace

from checks.check import Failed
from checks.machine import SCRIPTS, Machine
from checks.runner import Runner


def identify(runner: Runner) -> Machine:
    machine = runner.machine
    version = runner.run([machine.truepeak, "--version"]).strip()
    found = runner.ask([machine.python, SCRIPTS / "identify.py"])
    if "error" in found:
        raise Failed(f"nothing was checked: {found['error']}")
    where = "THE SIMULATOR, which proves nothing about a GPU" if found["simulated"] else "a GPU"
    lines = [f"{version} on {where}", f"{found['name']}, driver for CUDA {found['version']}"]
    if found["shared"]:
        lines.append(
            "Others may be using the card: it is not filled, and they can disturb measurements"
        )
    named = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    return replace(
        machine,
        description="\n".join(lines),
        simulated=found["simulated"],
        card_bytes=found["card_bytes"],
        shared=found["shared"],
        packages=found["packages"],
        cupti_folders=found["cupti_folders"],
        devices=[named[i] if named[0] else str(i) for i in range(found["device_count"])],
    )
