"""A package's names, each imported when it is first asked for. polars and pydantic are slow to load."""

import importlib
from collections.abc import Callable


def lazy_names(package: str, **homes: str) -> Callable[[str], object]:
    """The package's `__getattr__`. Each name's home is a module within it."""

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"{package} has no {name}")
        return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)

    return find
