"""Compile a kernel that is made of many small functions in one go.

Numba optimises each function, along with all that it calls, and turns it into machine code. Code
that lies five calls deep is so compiled six times over, which takes most of the time.
"""

from typing import Any, ClassVar

from llvmlite import binding
from numba.core import codegen, compiler


class _PartLibrary(codegen.JITCodeLibrary):
    """Hands its code to its callers as it is, and makes no machine code."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for module, linkage in (
            (self._shared_module, "linkonce_odr"),
            (self._final_module, "available_externally"),
        ):
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage


class _WholeLibrary(codegen.JITCodeLibrary):
    """Leaves loops as they are written. They are short, and already use vectors where that pays."""

    def _optimize_final_module(self) -> None:
        options = binding.create_pipeline_tuning_options(speed_level=3)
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
