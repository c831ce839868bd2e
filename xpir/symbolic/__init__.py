"""Dimension expressions, and constraints over them. This layer knows no IR."""

# Expr's operators call the modules that are built on it, so it has to load first.
from xpir.symbolic.expr import Dim, Expr, Undecided, Unsatisfiable, product, symbol, symbols_of

# isort: split
from xpir.symbolic.algebra import broadcast, ceil_div, maximum, minimum, substitute
from xpir.symbolic.conditions import Condition, either, equal
from xpir.symbolic.constraints import Constraint, Constraints
from xpir.symbolic.evaluation import evaluate, interpret
from xpir.symbolic.parser import parse
from xpir.symbolic.ranges import bounds

__all__ = [
    "Condition",
    "Constraint",
    "Constraints",
    "Dim",
    "Expr",
    "Undecided",
    "Unsatisfiable",
    "bounds",
    "broadcast",
    "ceil_div",
    "either",
    "equal",
    "evaluate",
    "interpret",
    "maximum",
    "minimum",
    "parse",
    "product",
    "substitute",
    "symbol",
    "symbols_of",
]
