"""Compiling a kernel only as far as its callers need, which halves the first wait.

numba optimises each function and turns it into machine code, and does so again inside every
function that calls it, and once more for each constant that it is called with. Here a callee stays
plain LLVM code, and only the kernel that Python calls is optimised, with all that it uses.
"""

import fcntl
import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numba.core import caching, codegen, compiler, registry
from numba.core.runtime import rtsys
from numba.core.types.misc import unliteral


class _NoEngine:
    """Stands in for the engine that would run a callee, which never runs on its own."""

    def set_env(self, *_: object) -> None:
        pass


class _EntryLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]  # numba ships no types
    """Runs LLVM's optimiser once, where numba runs it three times."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _CalleeLibrary(_EntryLibrary):
    codegen = _NoEngine()

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _EntryCompiler(compiler.Compiler):  # type: ignore[misc]
    library = _EntryLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _CalleeCompiler(_EntryCompiler):
    library = _CalleeLibrary


class Callee(registry.CPUDispatcher):  # type: ignore[misc]
    """A function as kernels call it."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        options = options | {"nopython": True, "no_cpython_wrapper": True}
        super().__init__(function, targetoptions=options, pipeline_class=_CalleeCompiler)

    def get_call_template(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        plain = {name: unliteral(kind) for name, kind in keywords.items()}
        return super().get_call_template(tuple(map(unliteral, arguments)), plain)


class _QuickCache(caching.FunctionCache):  # type: ignore[misc]
    """Loads machine code without the compiler's own imports, which take a third of a second."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class Entry(registry.CPUDispatcher):  # type: ignore[misc]
    """A function as Python calls it. A kernel that calls it gets its `Callee`."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._callee = Callee(function, options)
        options = options | {"nopython": True, "nogil": True}
        super().__init__(function, targetoptions=options, pipeline_class=_EntryCompiler)

    def enable_caching(self) -> None:
        self._cache = _QuickCache(self.py_func)

    def compile(self, signature: Any) -> Any:
        """Wait for another process that is compiling this kernel, and then load its result."""
        folder = Path(self._cache.cache_path)
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / f"{self.__name__}.lock").open("a") as lock, _without_collection():
            fcntl.flock(lock, fcntl.LOCK_EX)
            return super().compile(signature)

    @property
    def _numba_type_(self) -> Any:
        return self._callee._numba_type_


@contextmanager
def _without_collection() -> Iterator[None]:
    """The compiler makes millions of objects, and each full collection would walk them all."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
