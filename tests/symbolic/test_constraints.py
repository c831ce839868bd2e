import itertools

import numpy as np
import pytest
from hypothesis import given

from tests.symbolic.formulas import POINTS, build, examples, make_symbols, random_formula, randoms, values
from xpir.symbolic import (
    Constraints,
    Unsatisfiable,
    broadcast,
    either,
    equal,
    evaluate,
    maximum,
    minimum,
    symbol,
)

HEIGHTS = [{"x": x} for x in range(1, 200)]


@pytest.fixture
def xyz():
    return symbol("x"), symbol("y"), symbol("z")


@pytest.fixture
def known():
    return Constraints()


def test_newer_symbols_give_way(known, xyz):
    x, y, z = xyz
    assert known.equate(z, y + 1) == y + 1
    assert known.equate(x, 2 * y) == x
    assert known.simplify(z) == x // 2 + 1
    assert known.simplify(2 * y) == x
    assert known.formulas() == ["y == z-1", "x == 2*y"]


def test_an_older_symbol_is_never_replaced_by_a_newer(known, xyz):
    x, y, _ = xyz
    assert known.equate(y // 2, x) == x
    assert known.simplify(x) == x


def test_equal_products(known, xyz):
    x, y, z = xyz
    assert known.equate(z * x * y, z * 196) == 196 * z
    assert known.formulas() == ["x*y == 196"]
    assert known.nearest("x", {"x": 9000, "y": 14}) == [14]


def test_divisibility(known, xyz):
    x, y, z = xyz
    assert known.divide_exactly(known.divide_exactly(x, 2), 2) == x // 4
    assert known.simplify(x // 4 * 4) == x
    assert known.simplify((x + 3) // 4) == x // 4
    assert known.simplify(x * y % 2) == 0
    assert known.simplify(known.divide_exactly(y, z) * z) == y
    assert known.formulas() == ["x % 4 == 0", "y % z == 0"]
    assert known.nearest("x", {"x": 10}) == [8, 12]


@pytest.mark.parametrize("order", [1, -1])
def test_divisibility_adds_up_in_either_order(known, xyz, order):
    x = xyz[0]
    for condition in [equal(x % 2, 0), equal(x // 2, 2 * (x // 4))][::order]:
        known.require(condition)
    assert known.simplify(4 * (x // 4)) == x


def test_bounds_tighten_proofs(known, xyz):
    x, y, z = xyz
    known.require(x > 2)
    known.require((x - 5) // 2 + 1 >= 1)
    assert known.simplify(build("max(x-5, 0)", {"x": x})) == x - 5
    assert known.formulas() == ["x >= 5"]
    known.require(y >= x)
    known.require(z > y)
    assert known.proves(z > x) and not known.proves(z > x + 1)
    known.require(x <= 5)
    assert known.simplify(x) == 5


def test_broadcast_assumes_nothing(known, xyz):
    x, y, _ = xyz
    both = known.broadcast(x, y)
    assert known.broadcast(y, x) == known.broadcast(both, x) == both == broadcast(x, y)
    assert known.formulas() == ["x == y or x == 1 or y == 1"]
    assert not known.proves(equal(x, y))
    known.require(x >= 2)
    assert known.simplify(both) == x and not known.proves(equal(x, y))
    known.require(y >= 2)
    assert known.proves(equal(x, y))


def test_broadcast_with_a_constant(known, xyz):
    assert known.broadcast(xyz[0], 8) == 8
    assert known.formulas() == ["x == 1 or x == 8"]
    assert known.broadcast(xyz[0], 3) == 3
    assert known.simplify(xyz[0]) == 1


def test_feature_pyramid_accepts_the_heights_that_run(known, xyz):
    def merge(height, add):
        top = -(-height // 32)
        for stride in (16, 8, 4):
            top = add(-(-height // stride), 2 * top)
        return top

    def runs(height):
        try:
            return bool(merge(height, lambda a, b: np.broadcast_shapes(a, b)[0]))
        except ValueError:
            return False

    assert str(merge(xyz[0], known.broadcast)) == "8*((x+31)//32)"
    (formula,) = known.formulas()
    assert formula == "(x+3) % 32 <= 3 or x <= 4"
    for x in range(1, 201):
        assert eval(formula) == (known.violated({"x": x}) is None) == runs(x)
    assert known.nearest("x", {"x": 50}) == [32, 61]


def test_skip_connections_come_to_one_divisibility(known, xyz):
    heights = [xyz[0] // 2**level for level in range(6)]
    for above, below in itertools.pairwise(heights):
        known.require(below >= 1)
        known.equate(above, 2 * below)
    assert known.formulas() == ["x % 32 == 0"]


def test_pooling_that_never_gives_an_empty_result_comes_to_one_divisibility(known, xyz):
    heights = [xyz[0]]
    for _ in range(4):
        heights.append(maximum(heights[-1] // 2, 1))
    assert str(heights[-1]) == "max(x//16, 1)"
    for above, below in itertools.pairwise(heights):
        known.equate(above, 2 * below)
    assert known.formulas() == ["x % 16 == 0"]


@pytest.mark.parametrize("rows", [512, 100_000])
def test_a_table_of_positions_only_bounds_the_length(known, xyz, rows):
    x = xyz[0]
    assert known.broadcast(x, minimum(x, rows)) == known.simplify(minimum(x, rows)) == x
    assert known.formulas() == [f"x <= {rows}"]


def test_a_remainder_and_a_bound_can_fix_a_size(known, xyz):
    known.divide_exactly(xyz[0] + 5, 3)
    known.require(xyz[0] <= 2)
    assert known.simplify(xyz[0]) == 1


def test_many_bounds_leave_the_strongest(known, xyz):
    x, y, _ = xyz
    for layer in range(100):
        known.require(x - 2 * layer >= 1)
    known.require((x // 4) * (y // 4) >= 1)
    assert known.formulas() == ["x >= 199", "y >= 4"]


@examples(100)
@given(randoms)
def test_formulas_on_one_size_are_exact(rng):
    known, x, required = Constraints(), symbol("x"), ["True"]

    def scaled():
        k = rng.choice([1, 2, 3, 4, 8])
        size = rng.choice(["x", "x", f"max(x//2, {k})", f"min(x, {rng.randint(2, 40)})"])
        quotient = f"({size}+{rng.randint(-8, 8)})//{k}"
        clamped = rng.choice([quotient, quotient, f"max({quotient}, 1)", f"min({quotient}, x//3)"])
        return f"{rng.choice([k, k, 1, 2])}*({clamped})"

    for _ in range(3):
        p, q, k = scaled(), scaled(), rng.randint(1, 12)
        a, b = build(p, {"x": x}), build(q, {"x": x})
        source, condition = rng.choice(
            [
                (f"{p} == {q}", equal(a, b)),
                (f"{p} >= {q}", a >= b),
                (f"{p} >= {k}", a >= k),
                (f"({p} == {q} or {p} <= {k})", either(equal(a, b), a <= k)),
            ]
        )
        try:
            known.require(condition)
            required.append(source)
        except Unsatisfiable:
            assert not any(values(" and ".join([*required, source]), HEIGHTS))
    found = " and ".join(f"({formula})" for formula in known.formulas()) or "True"
    assert values(found, HEIGHTS) == values(" and ".join(required), HEIGHTS), required


def test_violated_names_the_origin_and_passes_over_missing_sizes(known, xyz):
    x, y, _ = xyz
    known.require(y >= 3, "pool")
    known.divide_exactly(x, 4, "reshape")
    broken = known.violated({"x": 2})
    assert (str(broken.condition), broken.origin) == ("x % 4 == 0", "reshape")
    assert known.nearest("x", {"x": 2}) == [4]


def test_a_child_adds_nothing_to_its_parent(known, xyz):
    x, y, _ = xyz
    known.equate(x, y)
    child = known.child()
    child.equate(x, 4)
    assert (child.simplify(y), known.simplify(y), known.formulas()) == (4, x, ["x == y"])


def test_contradictions_are_refused_and_not_kept(known, xyz):
    x, y, _ = xyz
    known.divide_exactly(x, 4)
    known.require(y >= 5)
    for impossible in (equal(x, 6), x < 4, equal(x % 2, 1), equal(y, 3), equal(x, 2 * y + 1), False):
        with pytest.raises(Unsatisfiable):
            known.require(impossible)
    for call in (known.equate, known.broadcast, known.divide_exactly):
        with pytest.raises(Unsatisfiable, match=r"3 .* 2|2 .* 3"):
            call(3, 2)
    assert known.formulas() == ["x % 4 == 0", "y >= 5"]


def apply_random_requirement(rng, known, pool):
    """Returns Python source for the requirement, and whether `known` accepted it."""
    (p, x), (q, y) = rng.choice(pool), rng.choice(pool)
    k = rng.choice([2, 3, 4])
    source, call, result = rng.choice(
        [
            (f"{p} == {q}", lambda: known.equate(x, y), p),
            (f"{p} >= {q}", lambda: known.require(x >= y), None),
            (f"{p} >= {k}", lambda: known.require(x >= k), None),
            (f"{p} % {k} == 0", lambda: known.divide_exactly(x, k), f"({p}//{k})"),
            (f"{p} % {q} == 0", lambda: known.divide_exactly(x, y), f"({p}//{q})"),
            (f"{p} < {q} or {p} == {k}", lambda: known.require(either(x < y, equal(x, k))), None),
            (
                f"{p} == {q} or {p} == 1 or {q} == 1",
                lambda: known.broadcast(x, y),
                f"({q} if {p} == 1 else {p})",
            ),
        ]
    )
    if " == 1 or " in source and any(v is None or v < 0 for s in (p, q) for v in values(s, POINTS)):
        return "True", True  # only sizes broadcast
    try:
        d = call()
    except Unsatisfiable:
        return source, False
    if result and None not in values(result, POINTS):
        pool.append((result, d))
    return source, True


@examples(150)
@given(randoms)
def test_solver_agrees_with_integers(rng):
    known, symbols, names = Constraints(), make_symbols(), rng.choice(["a", "ab", "abc"])
    sources = [*names, *(random_formula(rng, rng.randint(1, 2), names) for _ in range(4))]
    pool = [(s, build(s, symbols)) for s in sources if None not in values(s, POINTS)]
    allowed, history = POINTS, []
    for _ in range(4):
        source, accepted = apply_random_requirement(rng, known, pool)
        history.append(source)
        meeting = [point for point, holds in zip(allowed, values(source, allowed), strict=True) if holds]
        assert accepted or not meeting, history
        allowed = meeting if accepted else allowed
    conjunction = " and ".join(f"({formula})" for formula in known.formulas()) or "True"
    assert [p for p, holds in zip(POINTS, values(conjunction, POINTS), strict=True) if holds] == allowed, (
        history
    )
    for point in rng.sample(POINTS, 10):
        assert (known.violated(point) is None) == (point in allowed), history
    if not allowed:
        return
    points = rng.sample(allowed, min(len(allowed), 10))
    for source, d in pool:
        assert [evaluate(known.simplify(d), point) for point in points] == values(source, points), history
        other_source, other = rng.choice(pool)
        for relation, condition in (("==", equal(d, other)), (">=", d >= other)):
            if known.proves(condition):
                assert all(values(f"{source} {relation} {other_source}", allowed)), history
    start = {**points[0], "b": rng.randint(0, 9)}
    working = [b for b in range(10) if values(conjunction, [{**start, "b": b}])[0]]
    if start["b"] not in working:
        below, above = [b for b in working if b < start["b"]], [b for b in working if b > start["b"]]
        assert known.nearest("b", start) == below[-1:] + above[:1], history
