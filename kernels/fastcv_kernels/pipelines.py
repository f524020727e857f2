"""Compile a kernel that is made of many small functions in one go.

Numba optimises each function, along with all that it calls, and turns it into machine code. Code
that lies five calls deep is so compiled six times over, which takes most of the time.
"""

from typing import Any, ClassVar

from llvmlite import binding
from numba.core import codegen, compiler


class _PartLibrary(codegen.JITCodeLibrary):
    """Keeps its code as it is, for the kernel that calls it, and makes no machine code."""

    _linking_libraries: list[Any]

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self.callees, self._linking_libraries = self._linking_libraries, []
        self._shared_module = self._final_module.clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super().finalize()

    def _optimize_final_module(self) -> None:
        pass

    def _verify_declare_only_symbols(self) -> None:
        pass


class _WholeLibrary(codegen.JITCodeLibrary):
    """Leaves loops as they are written. They are short, and already use vectors where that pays."""

    def finalize(self) -> None:
        self._entries = {
            function.name
            for function in self._final_module.functions
            if not function.is_declaration
        }
        libraries = self._linking_libraries
        for library in libraries:  # The list grows to hold all that it leads to.
            libraries += (
                callee for callee in getattr(library, "callees", ()) if callee not in libraries
            )
        # Numba links another kernel only if some code that it has linked before calls that.
        libraries.sort(key=lambda library: not isinstance(library, _PartLibrary))
        super().finalize()

    def _optimize_final_module(self) -> None:
        # The optimiser changes how these are called, so they must have no symbol. An "internal" one
        # has, and the JIT linker would give it to a later kernel that calls a function of its name.
        for function in self._final_module.functions:
            if not (function.is_declaration or function.name in self._entries):
                function.linkage = "private"
        options = binding.create_pipeline_tuning_options(speed_level=2)
        options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
        options.loop_interleaving = False
        builder = binding.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class Part(compiler.Compiler):
    """The pipeline for a function that only other kernels call."""

    library_class: ClassVar[Any] = _PartLibrary

    def __init__(self, typing: Any, target: Any, library: Any, *arguments: Any) -> None:
        library = self.library_class(target.codegen(), "fastcv")
        library.enable_object_caching()
        super().__init__(typing, target, library, *arguments)


class Whole(Part):
    """The pipeline for a kernel that calls such functions."""

    library_class = _WholeLibrary
