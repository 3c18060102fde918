"""Steps, ranges and marks for tideline's captures.

    import tideline

    for batch in loader:
        with tideline.step():
            with tideline.range("forward"):
                loss = model(batch)
            loss.backward()

Everything here does nothing unless the program was started by `tideline record` or
`tideline env`, which load the hook library and put this module on the path. So that a script
also runs without them, give its Python a copy: `tideline env -- python3 -m tideline install`.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import importlib
import inspect
import sys
from typing import Any, Callable, ContextManager, Generator, Iterator, TypeVar, cast

__all__ = ["active", "mark", "operators", "step"]  # `range` would hide the built-in

_Function = TypeVar("_Function", bound=Callable[..., Any])
_STEP = "step start"
_ATEN = "memscope-aten-"

# PyDLL keeps the interpreter's lock, which would cost more to give up than these calls take.
_hook = ctypes.PyDLL(None)
_active = hasattr(_hook, "tideline_range_start")
if _active:
    _hook.tideline_mark.restype = None
    _hook.tideline_range_start.restype = ctypes.c_uint64
    _hook.tideline_range_end.restype = None
    _hook.tideline_range_end.argtypes = [ctypes.c_uint64]


def _encoded(text: str) -> bytes:
    return str(text).encode(errors="backslashreplace")


def active() -> bool:
    """Whether the hook library is loaded. A tracer need not be attached."""
    return _active


def mark(text: str) -> None:
    """Notes a moment on this thread."""
    if _active:
        _hook.tideline_mark(_encoded(text))


class range:
    """A named span of time, as a context manager or a decorator.

    Memory that is allocated inside it has it as its owner. For use from several threads at once,
    make one object each; a decorated function does so by itself. A decorated generator or
    coroutine has the range open only while it runs, not while it is suspended.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._ids: list[int] = []

    def __enter__(self) -> None:
        if _active:
            self._ids.append(_hook.tideline_range_start(_encoded(self._name)))

    def __exit__(self, *exception: object) -> None:
        if self._ids:
            _hook.tideline_range_end(self._ids.pop())

    def __call__(self, function: _Function) -> _Function:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with range(self._name):
                return function(*args, **kwargs)

        @functools.wraps(function)
        def call_generator(*args: Any, **kwargs: Any) -> Any:
            return (yield from _Resumed(self._name, function(*args, **kwargs)))

        @functools.wraps(function)
        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await _Resumed(self._name, function(*args, **kwargs))

        if not _active:
            return function
        if inspect.isgeneratorfunction(function):
            return cast(_Function, call_generator)
        return cast(_Function, call_async if inspect.iscoroutinefunction(function) else call)


class _Resumed(Generator[Any, Any, Any]):
    """Stands for a generator or a coroutine, and opens a range around each resumption."""

    def __init__(self, name: str, body: Generator[Any, Any, Any]) -> None:
        self._range = range(name)
        self._body = body

    def __await__(self) -> Generator[Any, Any, Any]:
        return self

    def send(self, value: Any) -> Any:
        with self._range:
            return self._body.send(value)

    def throw(self, *exception: Any) -> Any:
        with self._range:
            return self._body.throw(*exception)

    def close(self) -> None:
        with self._range:
            self._body.close()


class _Step(range):
    """Already begun, so that a bare call to step() is enough."""

    def __enter__(self) -> None:
        pass

    def __call__(self, function: _Function) -> _Function:
        raise TypeError("step() is not a decorator; use `with tideline.step():` in the function")


_step = _Step(_STEP)
atexit.register(_step.__exit__)  # ends the last step before the interpreter frees its objects


def step() -> ContextManager[None]:
    """Ends the current step, if there is one, and begins the next.

    Call it at the top of a loop, or as `with step():` to end the step with the block.
    """
    _step.__exit__()
    range.__enter__(_step)
    return _step


def _tensors(torch: Any, value: object) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _tensors(torch, item)


def _mark_accesses(torch: Any, name: str, value: object, written: bool, output: bool) -> None:
    for tensor in _tensors(torch, value):
        try:
            address = tensor.data_ptr()
        except RuntimeError:  # sparse and wrapper tensors have no memory of their own
            continue
        if address and not tensor.is_nested:
            # The shape goes last, as the one part that can be long enough to be cut.
            mark(f"{_ATEN}ac:ptr={address};is_write={written};is_read={not written};"
                 f"is_output={output};name={name};dtype={tensor.dtype};"
                 f"tensor_size={tensor.numel() * tensor.element_size()};device={tensor.device};"
                 f"shape={tensor.shape}")


def _run_operator(torch: Any, operator: Any, args: Any, kwargs: Any) -> Any:
    name = f"torch._ops.{operator}"
    schema = operator._schema
    # A view, or a fresh empty tensor, is made without its memory being touched.
    is_view = any(result.alias_info and not result.alias_info.is_write for result in schema.returns)
    touches = not is_view and "empty" not in schema.name
    mark(f"{_ATEN}b: {{name={name}}}")
    try:
        for place, argument in enumerate(schema.arguments if touches else ()):
            value = args[place] if place < len(args) else kwargs.get(argument.name)
            written = bool(argument.alias_info and argument.alias_info.is_write)
            _mark_accesses(torch, name, value, written, output=False)
        result = operator(*args, **kwargs)
        if touches:
            _mark_accesses(torch, name, result, written=True, output=True)
        return result
    finally:
        mark(f"{_ATEN}e: {{name={name}}}")


def operators() -> ContextManager[object]:
    """Inside `with operators():`, marks each PyTorch operator and the tensors that it uses.

    The report needs these to find early allocations, late frees and idle blocks. Every operator
    then passes through Python, which makes small ones several times slower.
    """
    if not _active:
        return contextlib.nullcontext()
    torch = importlib.import_module("torch")
    base = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode

    def dispatch(mode: object, operator: Any, types: object, args: Any = (),
                 kwargs: Any = None) -> Any:
        return _run_operator(torch, operator, args, kwargs or {})

    mode: ContextManager[object] = type("Operators", (base,), {"__torch_dispatch__": dispatch})()
    return mode


def _install() -> None:
    """Copies this file to where this Python, or else this user, keeps packages."""
    import os
    import shutil
    import site
    import sysconfig

    folder = sysconfig.get_path("purelib")
    if not os.access(folder, os.W_OK) and site.ENABLE_USER_SITE:
        folder = site.getusersitepackages()
    try:
        os.makedirs(folder, exist_ok=True)
        print("installed", shutil.copyfile(__file__, os.path.join(folder, "tideline.py")))
    except OSError as error:
        sys.exit(f"tideline: error: {error}; run it under `tideline env`, as the owner of {folder}")


if __name__ == "__main__":
    if sys.argv[1:] != ["install"]:
        print("usage: tideline env -- python3 -m tideline install", file=sys.stderr)
        sys.exit(2)
    _install()
