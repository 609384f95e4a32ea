"""Reports the blocks of RMM's pools, through a LoggingResourceAdaptor in front of each.

A program can pass its pool to a library as well as make it current, so an adaptor around the
current resource would miss blocks. Instead, the program never gets the bare pool. Each pool class
of `rmm.mr` is replaced by one that makes this chain, and answers for the pool at its end:

    BinningMemoryResource -> LoggingResourceAdaptor -> the pool -> the program's upstream

A BinningMemoryResource without bins passes each request on. It is there because RMM's
`enable_logging` and `disable_logging` would take a current LoggingResourceAdaptor for their own.
All of the chain is C++, so it needs no GIL, and the pool's exceptions pass through it unchanged.
The recorder reads the log: see interpose/frameworks/rmm/pool_log.cc.

RMM's other resources call the driver for each block, and need nothing.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from truepeak import _recorder
from truepeak._auto.patching import call_after, harmless

_POOLS = (
    "PoolMemoryResource",
    "ArenaMemoryResource",
    "FixedSizeMemoryResource",
    "BinningMemoryResource",
)
# No file can have this name, so a log that the recorder fails to capture cannot fill a disk.
_LOG = "/dev/null/truepeak"


@harmless
def install(rmm: ModuleType) -> None:
    """Where this gives up, the recorder warns as soon as RMM allocates."""
    if not _recorder.capture_rmm_logs(_LOG):
        return
    pools = _LoggedPools(rmm.mr)
    for name, replacement in pools.classes.items():
        setattr(rmm.mr, name, replacement)
    for setter in ("set_current_device_resource", "set_per_device_resource"):
        call_after(rmm.mr, setter, pools.warn_of_bare_pools)
    rmm.reinitialize = rmm.rmm.reinitialize = pools.following(rmm.reinitialize)  # type: ignore[attr-defined]
    _recorder.note_followed_pools("RMM")


@contextlib.contextmanager
def _building_pool() -> Iterator[None]:
    """A new pool takes half the device by default, which is not in use even if no block follows."""
    was_building = _recorder.set_building_pool(True)
    try:
        yield
    finally:
        _recorder.set_building_pool(was_building)


class _PoolType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        """RMM's own Cython code still makes bare pools."""
        return super().__instancecheck__(instance) or type(instance) is vars(cls).get("_bare_type")


class _LoggedPools:
    def __init__(self, mr: Any) -> None:
        self._mr = mr
        self._front_type = mr.BinningMemoryResource
        self._log_type = mr.LoggingResourceAdaptor
        self._bare_types = tuple(getattr(mr, name) for name in _POOLS)
        self.classes = {bare.__name__: self._replacement(bare) for bare in self._bare_types}

    def following(self, reinitialize: Callable[..., None]) -> Callable[..., None]:
        """`rmm.reinitialize` makes its pools in Cython, so they get their logs afterwards."""
        signature = inspect.signature(reinitialize)

        @functools.wraps(reinitialize)
        def patched(*args: Any, **kwargs: Any) -> None:
            options: dict[str, Any] = {}
            with contextlib.suppress(TypeError):
                options = signature.bind(*args, **kwargs).arguments
            # With `logging`, the pool is behind the program's own log, out of reach.
            is_reachable = options.get("pool_allocator") and not options.get("logging")
            try:
                with _building_pool() if is_reachable else contextlib.nullcontext():
                    reinitialize(*args, **kwargs)
            finally:
                # After a failure too: the devices before the one that failed keep their pools.
                self._log_current_pools()

        return patched

    def warn_of_bare_pools(self, *args: object, **kwargs: object) -> None:
        """Looks at the resources among the arguments, and at those that they allocate from."""
        for resource in (*args, *kwargs.values()):
            while resource is not None:
                if not isinstance(type(resource), _PoolType) and isinstance(
                    resource, self._bare_types
                ):
                    _recorder.note_unseen_pool("RMM")
                resource = getattr(resource, "upstream_mr", None)

    @harmless
    def _log_current_pools(self) -> None:
        # This has a key for each device that has a resource. To ask for another would make one.
        for device in self._mr.get_log_filenames():
            resource = self._mr.get_per_device_resource(device)
            if type(resource) in self._bare_types:
                logged = self._with_log(self.classes[type(resource).__name__], resource)
                self._mr.set_per_device_resource(device, logged)
            else:
                self.warn_of_bare_pools(resource)

    def _with_log(self, cls: type, pool: object) -> object:
        return self._front_type.__new__(cls, self._log_type(pool, _LOG))

    def _replacement(self, bare_type: type) -> type:
        front_upstream = self._front_type.upstream_mr.__get__

        def pool_of(front: object) -> Any:
            return front_upstream(front).upstream_mr

        def new(cls: type, *args: Any, **kwargs: Any) -> object:
            with _building_pool():
                pool = bare_type.__new__(bare_type, *args, **kwargs)
            try:
                return self._with_log(cls, pool)
            except Exception:
                _recorder.note_unseen_pool("RMM")
                return pool

        def forwarded(name: str) -> property:
            return property(lambda front: getattr(pool_of(front), name))

        def add_bin(front: object, *args: Any, **kwargs: Any) -> None:
            with _building_pool():
                pool_of(front).add_bin(*args, **kwargs)

        public = {name for name in (*dir(bare_type), *dir(self._front_type)) if name[0] != "_"}
        members: dict[str, object] = {
            **{name: forwarded(name) for name in public - {"allocate", "deallocate"}},
            **({"add_bin": add_bin} if hasattr(bare_type, "add_bin") else {}),
            "__new__": new,
            "__init__": lambda front, *args, **kwargs: bare_type.__init__(  # type: ignore[misc]
                pool_of(front), *args, **kwargs
            ),
            # isinstance() also asks for this, so the class from RMM's inner modules matches too.
            "__class__": property(lambda front: vars(type(front)).get("_bare_type", type(front))),
            "__doc__": bare_type.__doc__,
            "__module__": self._mr.__name__,
            "__slots__": (),
            "_bare_type": bare_type,
        }
        return _PoolType(bare_type.__name__, (self._front_type,), members)
