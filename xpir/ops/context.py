"""The tracer in force, and `op`, through which every op is called on it."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from xpir.dialects import catalog
from xpir.errors import XpirError

if TYPE_CHECKING:
    from collections.abc import Callable

    from xpir.ops.tracer import Tracer

ACTIVE: ContextVar[Tracer] = ContextVar("tracer")


def current() -> Tracer:
    try:
        return ACTIVE.get()
    except LookupError:
        raise XpirError("ops can be called only inside `with Builder():`") from None


class Ops:
    """Every op by Paddle's name: `op.softmax(x, axis=-1)`, or `op["cinn_op.concat"](...)` outside pd_op."""

    def __getitem__(self, name: str) -> Callable[..., Any]:
        signature = catalog.signature(name)
        if signature is None:
            raise AttributeError(f"there is no op {name}")
        return lambda *args, **named: current().apply(signature, args, named)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function = self.__dict__[name] = self[f"pd_op.{name}"]
        return function


op = Ops()
