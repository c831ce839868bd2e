"""Einstein summation, as transposes and matrix products."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from xpir.ops import Tensor, broadcast_shapes, composite, iota, op, require, same
from xpir.symbolic import Dim, product

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")
Label = str | int  # an axis under the ellipsis is labelled with its place from the end


class Term(NamedTuple):
    tensor: Tensor
    labels: list[Label]

    @property
    def sizes(self) -> dict[Label, Dim]:
        return dict(zip(self.labels, self.tensor.shape, strict=True))

    def arranged(self, labels: Sequence[Label]) -> Tensor:
        return self.tensor.transpose([self.labels.index(label) for label in labels])

    def expanded(self, sizes: dict[Label, Dim]) -> "Term":
        return Term(self.tensor.expand([*(self.sizes | sizes).values()]), self.labels)

    def summed(self, kept: Collection[Label]) -> "Term":
        axes = [axis for axis, label in enumerate(self.labels) if label not in kept]
        total = op.sum(self.tensor, axes, self.tensor.dtype) if axes else self.tensor
        return Term(total, [label for label in self.labels if label in kept])


def _labels(text: str, rank: int | None, spare: int = 0) -> list[Label]:
    """An operand's ellipsis takes the axes that its letters leave; the result's takes `spare`."""
    match = _TERM.fullmatch(text)
    require(match is not None, f"{text!r} is no list of labels")
    before, ellipsis, after = match.groups() if match else ("", "", "")
    spare = 0 if not ellipsis else spare if rank is None else rank - len(before + after)
    labels: list[Label] = [*before, *range(-spare, 0), *after]
    require(rank in (None, len(labels)), f"{text!r} does not fit an operand of rank {rank}")
    return labels


def _diagonals(x: Tensor, labels: list[Label]) -> Term:
    """Axes that share a label become one."""
    for label in dict.fromkeys(labels):
        while len(pair := [axis for axis, each in enumerate(labels) if each == label][:2]) == 2:
            size = same(x.shape[pair[0]], x.shape[pair[1]], f"the sizes of {label!r}")
            others = [axis for axis in range(x.ndim) if axis not in pair]
            flat = x.transpose(others + pair).reshape([*[x.shape[axis] for axis in others], size * size])
            x = op.index_select(flat, iota(size) * (size + 1), len(others))
            labels = [*[labels[axis] for axis in others], label]
    return Term(x, labels)


def _contract(a: Term, b: Term, kept: Collection[Label]) -> Term:
    # A summed label of size 1 on one side is a factor of the other side's sum.
    shared = {x for x in a.labels if x in b.labels and (x in kept or (a.sizes[x] == 1) == (b.sizes[x] == 1))}
    a, b = a.summed({*kept, *shared}), b.summed({*kept, *shared})
    batch = [label for label in a.labels if label in shared and label in kept]
    inner = [label for label in a.labels if label not in kept]
    rows, columns = ([label for label in term.labels if label not in shared] for term in (a, b))
    sizes = {label: broadcast_shapes((a.sizes[label],), (b.sizes[label],))[0] for label in inner}
    a, b = a.expanded(sizes), b.expanded(sizes)  # a dynamic size may turn out to be 1

    def matrices(term: Term, *groups: list[Label]) -> Tensor:
        sizes = [term.sizes[label] for label in batch] + [
            product([term.sizes[x] for x in group]) for group in groups
        ]
        return term.arranged(batch + groups[0] + groups[1]).reshape(sizes)

    left, right = matrices(a, rows, inner), matrices(b, inner, columns)
    made = left @ right if inner else left * right
    shape = [
        *broadcast_shapes(left.shape[:-2], right.shape[:-2]),
        *map(a.sizes.get, rows),
        *map(b.sizes.get, columns),
    ]
    return Term(made.reshape(shape), batch + rows + columns)


@composite(widen=True)
def einsum(x: list[Tensor], equation: str) -> tuple[Tensor, list[Tensor], list[Tensor]]:
    """The two lists are for Paddle's gradient kernel, which takes the operands in both."""
    given, arrow, wanted = "".join(equation.split()).partition("->")
    texts = given.split(",")
    require(len(texts) == len(x), f"{equation!r} does not name {len(x)} operands")
    terms = [_diagonals(each, _labels(text, each.ndim)) for each, text in zip(x, texts, strict=True)]
    present = {label for term in terms for label in term.labels}
    if not arrow:
        wanted = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    labels = _labels(wanted, None, sum(isinstance(label, int) for label in present))
    require(
        len(set(labels)) == len(labels) and present.issuperset(labels), f"{wanted!r} cannot be the result"
    )
    total, *rest = terms
    while rest:
        term, *rest = rest
        total = _contract(total, term, {*labels, *[label for each in rest for label in each.labels]})
    return total.summed(labels).arranged(labels), list(x), list(x)
