"""How a fault takes the place of healthy code."""

from collections.abc import Callable
from typing import Any

Healthy = Callable[..., Any]


def replaces(owner: object, name: str) -> Callable[[Healthy], None]:
    """Put the decorated function in place of `owner.name`, which becomes its first argument."""

    def decorate(broken: Healthy) -> None:
        healthy = getattr(owner, name)
        setattr(owner, name, lambda *args, **keywords: broken(healthy, *args, **keywords))

    return decorate


def disable(owner: object, name: str) -> None:
    replaces(owner, name)(lambda *_: None)
