"""Act on a module as soon as it has been imported."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from types import ModuleType
from typing import Any

Actions = Mapping[str, Callable[[ModuleType], None]]


@contextmanager
def after_import(actions: Actions) -> Iterator[None]:
    """Call each module's action now if it is imported, or else when that happens in the block."""
    sys.meta_path.insert(0, finder := _Finder(actions))
    try:
        for name in actions.keys() & sys.modules.keys():
            actions[name](import_module(name))  # This waits if another thread is importing it.
        yield
    finally:
        with suppress(ValueError):
            sys.meta_path.remove(finder)


class _Finder:
    """Lets the other finders find a module, and has its loader call the action afterwards."""

    def __init__(self, actions: Actions) -> None:
        self._actions = actions

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name not in self._actions:
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec: Any = next(filter(None, (f.find_spec(name, path, target) for f in others)), None)
        if spec is not None:
            spec.loader = _Loader(spec.loader, self._actions[name])
        return spec


class _Loader:
    def __init__(self, loader: Any, action: Callable[[ModuleType], None]) -> None:
        self._loader, self._action = loader, action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._action(module)
