"""Records what gradients and optimizers will need, for advice on a first step that fails."""

from __future__ import annotations

from collections.abc import Iterable
from types import ModuleType
from typing import Any

from truepeak import _recorder
from truepeak._auto import torch_roles


def note(torch: ModuleType, model: Any, optimizers: list[Any]) -> None:
    weights = torch_roles.tensors_of(model, "_parameters")
    state_bytes = scratch_bytes = 0
    knows_optimizers = True
    for optimizer in optimizers:
        for group in vars(optimizer).get("param_groups", ()):
            weights += group["params"]
            copies = _copies_kept(torch, type(optimizer), group)
            knows_optimizers &= copies is not None
            states, scratches = copies or (0, 0)
            trained_bytes = _trained_bytes(torch, group["params"])
            state_bytes += states * trained_bytes
            scratch_bytes += scratches * trained_bytes
    gradient_bytes = _trained_bytes(torch, weights)
    _recorder.note_training_plan(gradient_bytes, knows_optimizers, state_bytes, scratch_bytes)


def _copies_kept(torch: ModuleType, kind: type, group: dict[str, Any]) -> tuple[int, int] | None:
    """How many copies of its weights an optimizer has as its state, and as scratch on a GPU."""
    if kind is torch.optim.SGD:
        return int(bool(group["momentum"])), 0
    if kind in (torch.optim.Adam, torch.optim.AdamW):
        updates_all_at_once = not group["fused"] and group["foreach"] is not False
        return 2 + bool(group["amsgrad"]), int(updates_all_at_once)
    return None


def _trained_bytes(torch: ModuleType, weights: Iterable[Any]) -> int:
    with torch._C.DisableTorchFunction():
        trained = {id(weight): weight for weight in weights if weight.requires_grad}.values()
        plain = (inner for weight in trained for inner in torch_roles.plain_tensors(weight, torch))
        return sum(tensor.numel() * tensor.element_size() for tensor in plain)
