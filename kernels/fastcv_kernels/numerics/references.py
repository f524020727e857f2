"""Pass a named tuple between the parts of a kernel by its address.

Numba passes each field by itself, and for a long tuple that triples the code to compile.
"""

from typing import Any, TypeVar

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)

Fields = TypeVar("Fields")


class _Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Reference({target.instance_class.__name__})")

    @property
    def key(self) -> Any:
        return self.target


@register_model(_Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


@infer_getattr  # type: ignore[untyped-decorator, unused-ignore]
class _Attributes(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:
        return dict(zip(kind.target.fields, kind.target, strict=True)).get(name)


def by_reference(fields: Fields) -> Fields:
    """The same fields, to be read for as long as the calling kernel runs."""
    return fields


def _load_field(context: Any, builder: Any, kind: _Reference, address: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, address, 0, kind.target.fields.index(name)))


type_callable(by_reference)(lambda context: lambda fields: _Reference(fields))
lower_builtin(by_reference, types.BaseNamedTuple)(
    lambda context, builder, signature, values: cgutils.alloca_once_value(builder, values[0])
)
lower_getattr_generic(_Reference)(_load_field)
