"""A list of texts, which an `entry` can hand to Python as a list of `str`."""

import sysconfig
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import box

from tagstream.models.native.errors import refusal
from tagstream.models.native.layout import Byte, Struct, StructType
from tagstream.models.native.lowering import INT64, POINTER, field_pointer, load
from tagstream.models.native.memory import LENGTH, block_of, call_c, header, item_pointer
from tagstream.models.native.vec import Vec
from tagstream.models.native.views import View, copy_bytes, view

_RECENT = 4_096  # strings that are kept for reuse, since the same tags come up again and again
_LONGEST_KEPT = 64  # bytes
_HAS_GIL = not sysconfig.get_config_var("Py_GIL_DISABLED")  # which is what guards them


class Texts(Struct):
    """Texts in UTF-8, end to end."""

    text: Vec[Byte]
    ends: Vec[int]

    def start(self, number: int) -> int:
        return self.ends.get(number - 1)

    def get(self, number: int) -> View:
        """One text, or an empty one if there is none of that number."""
        stop = self.ends.get(number)
        return view(self.text, min(self.start(number), stop), stop)  # type: ignore[no-any-return]

    def append(self, text: View) -> None:
        start = len(self.text)
        self.text.pad(start + len(text))
        copy_bytes(self.text, start, text)
        self.ends.append(len(self.text))

    def truncate(self, count: int) -> None:
        self.text.truncate(self.start(count))
        self.ends.truncate(count)


@box(StructType)  # type: ignore[untyped-decorator]
def _to_list(kind: StructType, texts: Any, c: Any) -> Any:
    if kind.cls is not Texts:
        raise refusal(f"an entry cannot return a {kind}")
    builder, python = c.builder, c.pyapi
    text, ends = (block_of(builder, field_pointer(builder, kind, texts, f)) for f in kind.fields)
    text_type, ends_type = (field.type for field in kind.fields.values())
    count = header(builder, ends, LENGTH)
    start = cgutils.alloca_once_value(builder, INT64(0))
    result = cgutils.alloca_once_value(builder, python.list_new(count))
    with python.if_object_ok(builder.load(result)), cgutils.for_range(builder, count) as loop:
        end = item_pointer(builder, ends_type, ends, loop.index)
        stop = load(c.context, builder, types.int64, end)
        first = item_pointer(builder, text_type, text, builder.load(start))
        length = builder.sub(stop, builder.load(start))
        item = _string(c, first, length)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, item)):  # out of memory
            python.decref(builder.load(result))
            builder.store(python.get_null_object(), result)
            loop.do_break()
        python.list_setitem(builder.load(result), loop.index, item)
        builder.store(stop, start)
    return builder.load(result)


def _string(c: Any, first: Any, length: Any) -> Any:
    """A new reference to a `str` of these bytes, or null if memory has run out."""
    builder, python = c.builder, c.pyapi
    result = cgutils.alloca_once_value(builder, python.get_null_object(), zfill=False)
    is_short = builder.icmp_unsigned("<", builder.sub(length, INT64(1)), INT64(_LONGEST_KEPT))
    is_kept = builder.and_(is_short, cgutils.true_bit if _HAS_GIL else cgutils.false_bit)
    place = cgutils.alloca_once(builder, python.pyobj.as_pointer())
    with builder.if_then(is_kept):
        builder.store(_place_among_recent(c, first, length), place)
        recent = builder.load(builder.load(place))
        with builder.if_then(cgutils.is_not_null(builder, recent)):
            size = cgutils.alloca_once_value(builder, INT64(0))
            held = call_c(builder, "PyUnicode_AsUTF8AndSize", POINTER, recent, size)
            with builder.if_then(builder.icmp_signed("==", builder.load(size), length)):
                difference = call_c(builder, "memcmp", cgutils.int32_t, held, first, length)
                with builder.if_then(cgutils.is_null(builder, difference)):
                    python.incref(recent)
                    builder.store(recent, result)
    with builder.if_then(cgutils.is_null(builder, builder.load(result))):
        errors = c.context.insert_const_string(builder.module, "replace")
        made = call_c(builder, "PyUnicode_DecodeUTF8", python.pyobj, first, length, errors)
        builder.store(made, result)
        with builder.if_then(is_kept):
            python.incref(made)
            python.decref(builder.load(builder.load(place)))
            builder.store(made, builder.load(place))
    return builder.load(result)


def _place_among_recent(c: Any, first: Any, length: Any) -> Any:
    """Chosen by the length and by the first, middle and last byte."""
    builder, kind = c.builder, ir.ArrayType(c.pyapi.pyobj, _RECENT)
    recent = cgutils.add_global_variable(builder.module, kind, "recent_strings")
    recent.linkage, recent.initializer = "internal", kind(None)
    hashed = length
    for offset in (INT64(0), builder.lshr(length, INT64(1)), builder.sub(length, INT64(1))):
        byte = builder.zext(builder.load(builder.gep(first, [offset])), INT64)
        hashed = builder.add(builder.mul(hashed, INT64(37)), byte)
    return builder.gep(recent, [INT64(0), builder.urem(hashed, INT64(_RECENT))])
