"""Compiling with numba, once for each version of the source."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from xxhash import xxh3_64_hexdigest

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # One element of a structured array. Inside a kernel, its fields are attributes.

# numba checks only the file that defines a kernel, so after an upgrade it could run a stale copy of a callee.
_SOURCES = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_VERSION = xxh3_64_hexdigest(b"".join(source for source in _SOURCES if b"mtlkt.jit" in source))[:8]

# Kernels never allocate, so they need no reference counts, which would cost more than their arithmetic.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """A loop that Python calls."""
    function.__qualname__ += f"-{_VERSION}"  # Names the file in the cache.
    return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)


def part(function: Function) -> Function:
    """A function that only kernels call."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return numba.njit(**options)(function)
