"""Have the API reference show what `help` does, since the searches complete their docstrings."""

import inspect

import griffe

import fastcv


class RuntimeDocstrings(griffe.Extension):
    def on_class_instance(self, *, cls, **others):
        if cls.name in fastcv.__all__ and cls.docstring:
            cls.docstring.value = inspect.getdoc(getattr(fastcv, cls.name))
