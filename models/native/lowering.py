"""Teaches Numba a struct's fields, properties and methods."""

import inspect
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, models, register_model, unbox

from tagstream.models.native.errors import refusal
from tagstream.models.native.functions import emit_call, template_of, version_of
from tagstream.models.native.layout import StructType, VecType, widened

POINTER = cgutils.voidptr_t
INT64 = ir.IntType(64)

register_model(StructType)(models.OpaqueModel)
register_model(VecType)(models.OpaqueModel)


@unbox(StructType)  # type: ignore[untyped-decorator]
def _unbox_state(kind: StructType, state: Any, c: Any) -> Any:
    """From a `State`, or from its address, which is quicker."""
    builder, python = c.builder, c.pyapi
    pointer = cgutils.alloca_once(builder, POINTER)
    with builder.if_else(has_type(c, state, "PyLong_Type")) as (is_address, is_state):
        with is_address:
            builder.store(python.long_as_voidptr(state), pointer)
        with is_state:
            address = python.object_getattr_string(state, "address")
            builder.store(python.long_as_voidptr(address), pointer)
            python.decref(address)
    return NativeValue(builder.load(pointer))


def has_type(c: Any, value: Any, name: str) -> Any:
    """Whether a Python object has exactly the type of this name in Python's C interface."""
    return c.builder.icmp_unsigned("==", c.pyapi.get_type(value), c.pyapi.get_c_object(name))


def load(context: Any, builder: Any, kind: Any, pointer: Any) -> Any:
    """The value of type `kind` at `pointer`. A struct's value is the pointer itself."""
    if isinstance(kind, StructType):
        return pointer
    typed = builder.bitcast(pointer, context.get_data_type(kind).as_pointer())
    return context.cast(builder, context.unpack_value(builder, kind, typed), kind, widened(kind))


def store(context: Any, builder: Any, kind: Any, pointer: Any, value: Any, given: Any) -> None:
    """Write `value`, which has the type `given`, as a `kind` at `pointer`."""
    typed = builder.bitcast(pointer, context.get_data_type(kind).as_pointer())
    context.pack_value(builder, kind, context.cast(builder, value, given, kind), typed)


def field_pointer(builder: Any, kind: StructType, struct: Any, name: str) -> Any:
    return builder.gep(struct, [INT64(kind.offset(name))], inbounds=True)


@infer_getattr
class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> Any:
        if name in kind.fields:
            return widened(kind.fields[name].type)
        member = getattr(kind.cls, name, None)
        if isinstance(member, property) and member.fget:
            return version_of(member.fget, (kind,)).signature.return_type
        if inspect.isfunction(member):
            return types.BoundFunction(template_of(member, kind), kind)
        return None


@imputils.lower_getattr_generic(StructType)  # type: ignore[untyped-decorator]
def _get(context: Any, builder: Any, kind: StructType, struct: Any, name: str) -> Any:
    if name not in kind.fields:
        getter = version_of(getattr(kind.cls, name).fget, (kind,))
        return emit_call(context, builder, getter, [struct])
    pointer = field_pointer(builder, kind, struct, name)
    if kind.fields[name].is_ref:
        other = builder.load(builder.bitcast(pointer, POINTER.as_pointer()))
        if context.enable_boundscheck:
            with cgutils.if_unlikely(builder, cgutils.is_null(builder, other)):
                context.call_conv.return_user_exc(builder, IndexError, (f"`{name}` is not set",))
        return other
    return load(context, builder, kind.fields[name].type, pointer)


@imputils.lower_setattr_generic(StructType)  # type: ignore[untyped-decorator]
def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    kind, given = signature.args
    if not (field := kind.fields.get(name)):
        raise refusal(f"{kind.cls.__name__}.{name} is not a field")
    if isinstance(field.type, StructType) and not field.is_ref:
        raise refusal(f"{kind.cls.__name__}.{name} is a struct: set its fields instead")
    pointer = field_pointer(builder, kind, values[0], name)
    store(context, builder, field.type, pointer, values[1], given)
