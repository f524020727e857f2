"""Compiled kernels on disk: one file for each signature, named after all that decides its code.

Numba's own cache does not serve here. It watches a kernel's file but not its callees'. It numbers a
kernel's entries in an index, so two processes that compile different signatures at once can leave
one's code under the other's name. And it passes over a filled folder that it cannot write to.
"""

import hashlib
import pickle
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, config, serialize
from numba.core.runtime import rtsys

from fastcv_kernels import files, old_files

_VERSIONS = files.digest(repr((numba.__version__, sys.implementation.cache_tag)))[:8]


class Cache(caching.NullCache):
    """A file that is missing, damaged or unwritable costs a compilation, and nothing else."""

    def __init__(self, function: Any) -> None:
        self._module, self._name = function.__module__.partition(".")[2], function.__name__

    def load_overload(self, signature: Any, context: Any) -> Any:
        for file in self._files(signature, context):
            with suppress(OSError):
                content = file.read_bytes()
                digest, payload = content[:32], content[32:]
                if digest == hashlib.sha256(payload).digest():
                    rtsys.initialize(context)
                    return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # It holds addresses that are this process's own.
            return
        payload = serialize.dumps(result._reduce())
        for file in self._files(signature, result.target_context):
            draft = file.with_suffix(f".{uuid.uuid4().hex}")
            try:
                file.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                draft.replace(file)
                old_files.remove(file.parent, _VERSIONS)
                return
            except OSError:
                with suppress(OSError):
                    draft.unlink()

    def _files(self, signature: Any, context: Any) -> list[Path]:
        processor = context.codegen().magic_tuple()
        facts = files.digest(repr((processor, config.BOUNDSCHECK, str(signature))))
        try:
            name = f"{files.prefix(self._module)}{_VERSIONS}.{self._name}.{facts}.kernel"
        except OSError:  # The sources are not files, as in a zip, so nothing is cached.
            return []
        return [folder / name for folder in files.folders()]
