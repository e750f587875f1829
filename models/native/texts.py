"""A list of texts, which an `entry` can hand to Python as a list of `str`."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import box

from tagstream.models.native.errors import refusal
from tagstream.models.native.layout import Byte, Struct, StructType
from tagstream.models.native.lowering import INT64, field_pointer, load
from tagstream.models.native.memory import LENGTH, block_of, call_c, header, item_pointer
from tagstream.models.native.vec import Vec
from tagstream.models.native.views import View, copy_bytes, view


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
    errors = c.context.insert_const_string(builder.module, "replace")
    start = cgutils.alloca_once_value(builder, INT64(0))
    result = cgutils.alloca_once_value(builder, python.list_new(count))
    with python.if_object_ok(builder.load(result)), cgutils.for_range(builder, count) as loop:
        end = item_pointer(builder, ends_type, ends, loop.index)
        stop = load(c.context, builder, types.int64, end)
        first = item_pointer(builder, text_type, text, builder.load(start))
        length = builder.sub(stop, builder.load(start))
        item = call_c(builder, "PyUnicode_DecodeUTF8", python.pyobj, first, length, errors)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, item)):  # out of memory
            python.decref(builder.load(result))
            builder.store(python.get_null_object(), result)
            loop.do_break()
        python.list_setitem(builder.load(result), loop.index, item)
        builder.store(stop, start)
    return builder.load(result)
