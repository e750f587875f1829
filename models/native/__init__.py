"""Classes whose methods Numba compiles, over memory that grows in place.

A subclass of `Struct` declares fields by annotation and behaviour as ordinary methods. Zeroed
memory is always a valid, empty value, so there are no constructors. `State` gives a struct its
memory, and an `entry` function is the way in from Python.

Numba's own classes do not serve here: a jitclass cannot be cached on disk, and a structref counts
references at every access and cannot be stored by value in an array.

In compiled code, methods take positional arguments only, and a struct is a reference. A reference
to an item of a `Vec` is valid until that `Vec` next grows.
"""

from tagstream.models.native.compiler import compile_seconds, entry
from tagstream.models.native.functions import compiled, fastmath
from tagstream.models.native.indexing import floats
from tagstream.models.native.layout import Byte, Float32, Int32, Ref, Scratch, Struct, UInt64
from tagstream.models.native.memory import erase, is_checked, nanoseconds
from tagstream.models.native.prefetch import prefetch, prefetch_blocks, prefetch_rows
from tagstream.models.native.state import State
from tagstream.models.native.texts import Texts
from tagstream.models.native.vec import Vec
from tagstream.models.native.vectors import BLOCK, LANES, bits_set, combine
from tagstream.models.native.views import View, copy_bytes, int64_at, view

__all__ = [
    "BLOCK",
    "LANES",
    "Byte",
    "Float32",
    "Int32",
    "Ref",
    "Scratch",
    "State",
    "Struct",
    "Texts",
    "UInt64",
    "Vec",
    "View",
    "bits_set",
    "combine",
    "compile_seconds",
    "compiled",
    "copy_bytes",
    "entry",
    "erase",
    "fastmath",
    "floats",
    "int64_at",
    "is_checked",
    "nanoseconds",
    "prefetch",
    "prefetch_blocks",
    "prefetch_rows",
    "view",
]
