"""The interpreters that hold the real frameworks, which scripts/setup installs."""

import os
from pathlib import Path

_DEFAULT_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "truepeak"
CACHE = Path(os.environ.get("TRUEPEAK_CACHE_DIR", _DEFAULT_CACHE))
PYTHON = CACHE / "frameworks" / "bin" / "python"
SCRIPTS = Path(__file__).parent / "scripts"

# A machine that has a GPU must give the same figures as one without.
CPU_ONLY = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}

# The output of keras_conv.py's first layer: 64 x 224 x 224 x 32 float32.
ACTIVATION_BYTES = 411_041_792


def step_names(process):
    return [(step["phase"], step["index"]) for step in process["steps"]]


def train_steps(count):
    return [("train", index) for index in range(count)]
