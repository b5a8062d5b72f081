"""Type narrowing for Blender's API, whose stubs declare every pointer as optional."""

from typing import TypeVar

T = TypeVar("T")


def require(value: T | None) -> T:
    """Return a pointer that cannot be None at the call site. This is not a check of user input."""
    assert value is not None
    return value
