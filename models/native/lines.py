"""The compiler for users' functions, whose errors at run time tell the line that they came from."""

from functools import partial
from typing import Any

from llvmlite import ir as llvm
from numba.core import compiler, ir, lowering, typed_passes
from numba.core.compiler_machinery import register_pass

from tagstream.models.native.errors import note_line


class _Lower(lowering.Lower):  # type: ignore[misc]
    def lower_inst(self, statement: Any) -> None:
        blocks = self.builder.function.blocks
        current, known = self.builder.block, len(blocks)
        super().lower_inst(statement)
        if not isinstance(statement, ir.Return):  # so any way out of it is an error
            for block in (current, *blocks[known:]):
                if isinstance(block.terminator, llvm.Ret):
                    status = block.instructions.pop().return_value
                    block.terminator = None
                    with self.builder.goto_block(block):
                        self._call_python(partial(note_line, self.fndesc.modname, self.loc.line))
                        self.builder.ret(status)

    def _call_python(self, function: Any) -> None:
        python = self.context.get_python_api(self.builder)
        gil = python.gil_ensure()
        called = python.unserialize(python.serialize_object(function))
        python.decref(python.call_function_objargs(called, ()))
        python.decref(called)
        python.gil_release(gil)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "lowering_with_lines"
    lowering_class = _Lower


class CompilerWithLines(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
