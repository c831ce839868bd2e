"""Reading a dimension's formula. Nothing in the text is run."""

from __future__ import annotations

import operator
from collections.abc import Mapping

from xpir.errors import FormatError, LimitError
from xpir.limits import MAX_EXPRESSION_SIZE
from xpir.symbolic.algebra import maximum, minimum
from xpir.symbolic.expr import Dim, as_dim

_FUNCTIONS = {"min": minimum, "max": maximum}
_OPERATORS = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
    "USub": operator.neg,
    "UAdd": operator.pos,
}


def parse(text: str, symbols: Mapping[str, Dim]) -> Dim:
    """The dimension that `text` spells with integers, the given names, + - * // %, min and max."""
    import ast

    def read(node: ast.expr) -> Dim:
        match node:
            case ast.Constant(value=int(value)) if not isinstance(value, bool):
                return value
            case ast.Name(id=name):
                if name not in symbols:
                    raise FormatError(f"unknown size {name!r}", place=place)
                return as_dim(symbols[name])
            case ast.UnaryOp(op=op, operand=operand) if type(op).__name__ in _OPERATORS:
                return _OPERATORS[type(op).__name__](read(operand))
            case ast.BinOp(op=op, left=left, right=right) if type(op).__name__ in _OPERATORS:
                return _OPERATORS[type(op).__name__](read(left), read(right))
            case ast.Call(func=ast.Name(id=name), args=[_, _, *_], keywords=[]) if name in _FUNCTIONS:
                return _FUNCTIONS[name](*map(read, node.args))
        raise FormatError("only integers, names, + - * // %, min and max are allowed", place=place)

    place = f"formula {text[:60]!r}"
    try:
        tree = ast.parse(text.strip(), mode="eval")
        if (
            sum(isinstance(node, ast.Name | ast.Constant) for node in ast.walk(tree))
            > 4 * MAX_EXPRESSION_SIZE
        ):
            raise LimitError("it is too long", place=place)
        return read(tree.body)
    except (SyntaxError, ValueError):
        raise FormatError("it is not an expression", place=place) from None
    except ZeroDivisionError:
        raise FormatError("it divides by zero", place=place) from None
    except (RecursionError, MemoryError):
        raise LimitError("it nests too deeply", place=place) from None
