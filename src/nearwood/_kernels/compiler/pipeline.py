"""How nearwood's kernels go through Numba's compiler. No other code is affected.

LLVM optimises each whole kernel once, without unrolling or vectorising. Numba would optimise and
emit every helper on its own and again in each caller, which doubles the time to compile.
"""

import copy
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, compiler, typed_passes
from numba.core.compiler_machinery import register_pass

from . import interrupts
from .lowering import Lower


class _KernelLibrary(codegen.JITCodeLibrary):
    _linking_libraries: list[Any]

    def add_linking_library(self, library: Any) -> None:
        """Also link what `library` calls, since helpers link nothing. Callers go before callees."""
        library._ensure_finalized()
        needed = [*self._linking_libraries, library, *library._linking_libraries]
        self._linking_libraries = list(dict.fromkeys(reversed(needed)))[::-1]

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
        builder = llvm.create_pass_builder(self.codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _HelperLibrary(_KernelLibrary):
    """Code that is only ever linked into a kernel."""

    def __init__(self, generator: Any, name: str) -> None:
        super().__init__(copy.copy(generator), name)
        # `set_env` writes into machine code, and a helper has none.
        self.codegen.set_env = lambda *_: None

    def finalize(self) -> None:
        self._finalized = True


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "nearwood_lowering"
    lowering_class = Lower

    def run_pass(self, state: Any) -> Any:
        kind = _HelperLibrary if state.flags.no_cpython_wrapper else _KernelLibrary
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().run_pass(state)


class Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        interrupts.deliver()  # each helper passes here, so Ctrl-C need not wait for a whole kernel
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, description)
            for step, description in manager.passes
            if step is not typed_passes.NopythonRewrites  # it is for array expressions
        ]
        manager.finalize()
        return [manager]
