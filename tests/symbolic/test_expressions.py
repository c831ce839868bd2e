import copy
import operator
import pickle
import subprocess
import sys

import numpy as np
import pytest
import sympy
from hypothesis import given

from tests.symbolic.formulas import POINTS, build, examples, make_symbols, random_formula, randoms, values
from xpir.errors import FormatError, LimitError
from xpir.symbolic import (
    Condition,
    Undecided,
    Unsatisfiable,
    bounds,
    broadcast,
    ceil_div,
    either,
    equal,
    evaluate,
    interpret,
    maximum,
    parse,
    product,
    substitute,
    symbol,
    symbols_of,
)

SIZES = {name: symbol(name) for name in "HWC"} | {"n": symbol("n", 0), "i": symbol("i", None, None)}
H, W, C, n, i = SIZES.values()


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("(H*W*C)//C", "H*W"),
        ("(((((H-1)//2+1-1)//2+1-1)//2+1-1)//2+1-1)//2+1", "(H+31)//32"),
        ("32*((H+31)//32)//4", "8*((H+31)//32)"),
        ("4*(i//4) + i%4", "i"),
        ("W*(H//W) + H%W", "H"),
        ("(H*H-1)//(H+1)", "H-1"),
        ("(H+1)*W*C//(2*H+2)", "(C*W)//2"),
        ("H*W*C % (2*C)", "C*((H*W)%2)"),
        ("H + (7 - H%7)%7", "7*((H+6)//7)"),
        ("-(-H//4)", "(H+3)//4"),
        ("-(-H//2)", "(H+1)//2"),
        ("H + (2 - H%2)%2", "2*((H+1)//2)"),
        ("-(H//2)", "-(H//2)"),
        ("i//-2", "-((i+1)//2)"),
        ("H%8%4", "H%4"),
        ("H%4//4", "0"),
        ("(H+1)%4", "(H+1)%4"),
        ("H//(H+W)", "0"),
        ("min(H, 2**31-1)", "H"),
        ("max(H-1, 0)", "H-1"),
        ("max(H-3, 0)", "max(H-3, 0)"),
        ("min(H, H+1)", "H"),
        ("min(H//2, H)", "H//2"),
        ("min(H*W, H)", "H"),
        ("min(H%W, W)", "H%W"),
        ("min(min(W, H), H)", "min(H, W)"),
        ("max(min(H, W), H)", "H"),
        ("min(H+1, W+1) - min(H, W)", "1"),
        ("max((H+15)//16, 2*((H+31)//32))", "2*((H+31)//32)"),
    ],
)
def test_canonical_form(source, text):
    d = build(source, SIZES)
    assert str(d) == text
    assert parse(text, SIZES) == d
    assert (type(d) is int) == text.isdigit()


@examples(250)
@given(randoms)
def test_values_text_and_bounds_agree_with_integers(rng):
    source, points, symbols = random_formula(rng, 4), rng.sample(POINTS, 30), make_symbols()
    expected = values(source, points)
    try:
        d = build(source, symbols)
    except ZeroDivisionError:
        assert set(expected) == {None}
        return
    low, high = bounds(d)
    for point, value, printed in zip(points, expected, values(str(d), points), strict=True):
        if value is not None:
            assert evaluate(d, point) == printed == value, (source, point)
            assert low <= value <= high, (source, point)
    if expected[0] is not None:
        assert substitute(substitute(d, {"b": points[0]["b"]}), points[0]) == expected[0]
        assert evaluate(parse(source, symbols), points[0]) == expected[0]


@examples(150)
@given(randoms)
def test_comparisons_agree_with_integers(rng):
    left, right, points = random_formula(rng, 3), random_formula(rng, 2), rng.sample(POINTS, 20)
    cases = [
        c for c in zip(points, values(left, points), values(right, points), strict=True) if None not in c
    ]
    if not cases:
        return
    x, y = build(left, make_symbols()), build(right, make_symbols())
    for compare in (operator.lt, operator.le, operator.gt, operator.ge, operator.eq):
        condition = equal(x, y) if compare is operator.eq else compare(x, y)
        printed = values(str(condition), [point for point, _, _ in cases])
        assert printed == [compare(u, v) for _, u, v in cases], (left, right, compare)


@examples(100)
@given(randoms)
def test_equal_polynomials_are_one_object(rng):
    x, y, z = (
        build(random_formula(rng, 0), make_symbols()) * rng.choice([H, W + 1, H // 2, 3]) for _ in "xyz"
    )
    assert (x + y) * z == z * y + x * z
    assert (x - y) * (x + y) == x * x - y * y
    if z != 0:
        assert (x + y) * z // z == x + y
    j, k = rng.randint(1, 9), rng.randint(1, 9)
    assert (H + j) // j // k == (H + j) // (j * k)


def test_repeated_slices_stay_small():
    d = H
    for step in range(30):
        d = build(f"max(min(d, {1000 - step}) - min(d, 1), 0)", {"d": d})
    assert str(d) == "max(min(H-30, 970), 0)"


def test_two_halves_are_proved_to_make_a_whole():
    assert equal(H // 2 + (H + 1) // 2, H) is True


@examples(15)
@given(randoms)
def test_polynomials_agree_with_sympy(rng):
    def random_polynomial():
        return (
            "(1+"
            + "+".join(f"{rng.randint(-3, 3)}*{rng.choice('HWC')}*{rng.choice('HW')}" for _ in "123")
            + ")"
        )

    names = {name: sympy.Symbol(name) for name in "HWC"}
    p, q = random_polynomial(), random_polynomial()
    expanded = sympy.expand(eval(f"{p}*{q}", {}, names))
    terms = sympy.Poly(expanded, *names.values()).terms()
    d = sum(int(k) * product([H] * h + [W] * w + [C] * c) for (h, w, c), k in terms)
    assert d == build(f"{p}*{q}", SIZES)
    assert d // build(q, SIZES) == build(p, SIZES)


def test_broadcast_laws():
    assert broadcast(H, H) == broadcast(H, 1) == H
    assert broadcast(H, W) == broadcast(W, H) == broadcast(broadcast(H, W), H) != H
    assert broadcast(broadcast(H, W), n) == broadcast(H, broadcast(W, n))
    assert broadcast(H, 2 * n) == 2 * n
    assert broadcast(H, 0) == 0
    with pytest.raises(Unsatisfiable, match="2 and 3"):
        broadcast(2, 3)


@pytest.mark.parametrize(("x", "y"), [(0, 0), (0, 1), (1, 0), (1, 1), (1, 5), (5, 1), (5, 5)])
def test_broadcast_agrees_with_numpy(x, y):
    d, sizes = broadcast(n, symbol("m", 0)), {"n": x, "m": y}
    (expected,) = np.broadcast_shapes(x, y)
    assert evaluate(d, sizes) == eval(str(d), sizes) == substitute(d, sizes) == expected
    assert evaluate(maximum(d, n), sizes) == max(expected, x)


def test_what_is_not_known_is_not_guessed():
    assert (H >= 1, H < 1, equal(2 * H, 1), equal(H, H), either(H > 4, True)) == (
        True,
        False,
        False,
        True,
        True,
    )
    assert isinstance(equal(H, W), Condition)
    for use in (int, float, bool, range, lambda d: bool(d > 1)):
        with pytest.raises(Undecided):
            use(H)
    with pytest.raises(Undecided, match="W"):
        evaluate(H * W, {"H": 2})


def test_helpers():
    assert [evaluate(ceil_div(7, i), {"i": k}) for k in (-2, 2)] == [-3, 4]
    assert (product([]), product([H, 2, W])) == (1, 2 * H * W)
    assert symbols_of(H // W + 1) == {"H", "W"}
    assert bounds(i) == (-np.inf, np.inf)
    assert substitute(H - W, {"H": W, "W": H}) == W - H
    assert pickle.loads(pickle.dumps(H // 2 + W)) is copy.deepcopy(H // 2 + W) is H // 2 + W


def test_interpret_lets_a_leaf_answer_for_a_part():
    def leaf(d):
        return "known" if d == H // 2 else str(d) if isinstance(d, int) else None

    assert interpret(3 * (H // 2) + 1, leaf, lambda name, a, b: f"{name}({a},{b})") == "add(mul(known,3),1)"


def test_foreign_operands():
    class Tensor:
        def __rmul__(self, other):
            return "reflected"

    assert H * Tensor() == "reflected"
    assert H * np.int32(2) is np.int64(2) * H is 2 * H
    assert type(H + np.int64(1) - H) is int
    assert (np.array([H, 3], dtype=object) * W // 1).tolist() == [H * W, 3 * W]
    assert (H + np.arange(2)).tolist() == [H, H + 1]
    assert np.prod(np.array([H, W, 2], dtype=object)) is 2 * H * W
    with pytest.raises(TypeError):
        H * 0.5


@pytest.mark.parametrize("grow", [lambda d: d * d + W, lambda d: (d * W + 1) // 3, lambda d: d * 2**40])
def test_growth_is_limited(grow):
    d = H
    with pytest.raises(LimitError):
        for _ in range(100):
            d = grow(d)
            assert str(d) and bounds(d)[0] >= 0


@pytest.mark.parametrize(
    "text", ["", "H +", "q", "H/2", "H**2", "1.5", "True", "H//0", "abs(H)", "min(H)", "H.x", "\0"]
)
def test_parse_refuses(text):
    with pytest.raises(FormatError, match="formula"):
        parse(text, SIZES)


def test_import_is_light():
    code = "import sys, xpir.symbolic; print({'numpy', 'sympy', 'xdsl'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
