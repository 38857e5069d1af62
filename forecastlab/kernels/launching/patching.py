"""Change a name in tinygrad."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace
from typing import Any


def overlaid(module: ModuleType, **replacements: Any) -> SimpleNamespace:
    """To stand in for a module within one of tinygrad's, while all others keep the real one."""
    return SimpleNamespace(**vars(module) | replacements)


@contextmanager
def patched(owner: Any, **replacements: Any) -> Iterator[None]:
    """Of a class or a module. Afterwards it is as it was, and what it inherited it inherits again."""
    own = {name: vars(owner)[name] for name in replacements if name in vars(owner)}
    for name, replacement in replacements.items():
        setattr(owner, name, replacement)
    try:
        yield
    finally:
        for name in replacements:
            if name in own:
                setattr(owner, name, own[name])
            else:
                delattr(owner, name)
