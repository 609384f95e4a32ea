"""Tells the recorder each nn.Module's path, as `named_modules()` of the outermost module gives it.

Paths are worked out as a model is built. Nothing runs when it is called: the recorder finds the
module in the Python frame, so torch.compile has nothing to trace or guard.
"""

from __future__ import annotations

import weakref
from types import ModuleType
from typing import Any

from truepeak import _recorder
from truepeak._auto.patching import call_after, harmless, is_being_compiled


@harmless
def install(torch: ModuleType) -> None:
    paths, compiling = _Paths(), is_being_compiled()

    def on_new_child(parent: Any, name: str, child: Any) -> None:
        if not compiling():
            paths.on_new_child(parent, name, child)

    def on_new_children(parent: Any, *args: Any, **kwargs: Any) -> None:
        if not compiling():
            paths.name_children(parent)

    torch.nn.modules.module.register_module_module_registration_hook(harmless(on_new_child))
    # Copying, unpickling and renumbering all bypass that hook.
    call_after(torch.nn.Module, "__setstate__", on_new_children)
    for container in (torch.nn.ModuleList, torch.nn.Sequential):
        call_after(container, "insert", on_new_children)
        call_after(container, "__delitem__", on_new_children)


def _children_of(module: Any) -> Any:
    """Not always a dict. A module that is being unpickled may have none yet."""
    return vars(module).get("_modules", {})


def _child_of(module: Any, name: str) -> Any:
    children = _children_of(module)
    return children[name] if name in children else None  # noqa: SIM401


class _Place:
    def __init__(self, module: Any, parent: Any, name: str, path: str) -> None:
        self.module = _recorder.name_object(module, path)
        self.parent = weakref.ref(parent)
        self.name = name
        self.path = path

    def is_current(self) -> bool:
        parent = self.parent()
        return parent is not None and _child_of(parent, self.name) is self.module()


class _Paths:
    """A module that is in several others belongs to the first for as long as that one has it."""

    def __init__(self) -> None:
        # By id, since a module may define equality as it likes.
        self._places: dict[int, _Place] = {}

    def on_new_child(self, parent: Any, name: str, child: Any) -> None:
        replaced = _child_of(parent, name)
        if replaced is not None and replaced is not child and self._parent_of(replaced) is parent:
            del self._places[id(replaced)]
        self._adopt(parent, name, child)

    def name_children(self, parent: Any) -> None:
        for name, child in list(_children_of(parent).items()):
            self._adopt(parent, name, child)

    def _adopt(self, parent: Any, name: str, child: Any) -> None:
        is_a_keras_layer = hasattr(type(child), "_post_build")
        if child is None or is_a_keras_layer or self._is_inside(parent, child):
            return
        place = self._place_of(child)
        if place and place.is_current() and (place.parent() is not parent or place.name != name):
            return
        above = self._place_of(parent)
        path = f"{above.path}.{name}" if above else name
        self._places[id(child)] = _Place(child, parent, name, path)
        self.name_children(child)

    def _place_of(self, module: Any) -> _Place | None:
        place = self._places.get(id(module))
        return place if place is not None and place.module() is module else None

    def _parent_of(self, module: Any) -> Any:
        place = self._place_of(module)
        return place.parent() if place else None

    def _is_inside(self, module: Any, outer: Any) -> bool:
        while module is not None and module is not outer:
            module = self._parent_of(module)
        return module is not None
