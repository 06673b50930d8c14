"""The LLVM code that Numba writes for kernels, made shorter to compile and to run.

1. Indices are taken as unsigned, so no array access pays for Python's negative indexing.
2. The kernels' named tuples are passed whole. Numba would take apart the 200 words of a packet for
   every call of a helper, and put them together again.
3. A variable that is set once, at the start, is not copied through memory, and none is cleared.
"""

import collections
from typing import Any

from numba import types
from numba.core import ir, lowering
from numba.core.datamodel import default_manager, models
from numba.extending import register_model

_KERNELS = __name__.rsplit(".", 2)[0]
_USUAL_TUPLE = default_manager._handlers[types.NamedTuple]


class _WholeTuple(models.TupleModel):
    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    from_argument = as_argument


@register_model(types.NamedTuple)
def _model(manager: Any, kind: Any) -> Any:
    is_ours = kind.instance_class.__module__.startswith(_KERNELS)
    return (_WholeTuple if is_ours else _USUAL_TUPLE)(manager, kind)


class Lower(lowering.Lower):
    def init(self) -> None:
        super().init()
        counts = collections.Counter(name for b in self.blocks.values() for name in _assigned(b))
        at_the_start = _assigned(self.blocks[min(self.blocks)])
        self._constants = dict.fromkeys(name for name in at_the_start if counts[name] == 1)

    def _alloca_var(self, name: str, kind: Any) -> None:
        if name not in self._constants:
            super()._alloca_var(name, kind)

    def storevar(self, value: Any, name: str, argidx: Any = None) -> None:
        if name in self._constants:
            self._constants[name] = value
        else:
            super().storevar(value, name, argidx)

    def loadvar(self, name: str) -> Any:
        return self._constants[name] if name in self._constants else super().loadvar(name)

    def delvar(self, name: str) -> None:
        """Kernels count no references, so there is none to release."""

    def lower_getitem(self, result: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        return super().lower_getitem(result, expr, value, index, _without_wraparound(signature))

    def lower_setitem(self, target: Any, index: Any, value: Any, signature: Any) -> Any:
        return super().lower_setitem(target, index, value, _without_wraparound(signature))


def _assigned(block: Any) -> list[str]:
    return [statement.target.name for statement in block.find_insts(ir.Assign)]


def _without_wraparound(signature: Any) -> Any:
    container, index, *rest = signature.args
    if not isinstance(container, types.Array):
        return signature
    return signature.replace(args=(container, _unsigned(index), *rest))


def _unsigned(index: Any) -> Any:
    if isinstance(index, types.BaseTuple):
        return types.BaseTuple.from_types([_unsigned(part) for part in index])
    return types.uintp if isinstance(index, types.Integer) else index
