"""Gives a recorded pytest the `peak_memory` marker where truepeak's package is not installed."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from truepeak._auto.patching import call_after, harmless


@harmless
def install(config: ModuleType) -> None:
    # After consider_env, entry points, -p and PYTEST_PLUGINS have all loaded or blocked plugins.
    call_after(config.PytestPluginManager, "consider_env", _load)


def _load(plugins: Any) -> None:
    plugins.import_plugin("truepeak.pytest_plugin")
