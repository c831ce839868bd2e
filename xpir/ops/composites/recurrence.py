"""LSTM, GRU and plain recurrent networks. Sequences are (step, batch, feature).

A deep network is one `rnn` call for each layer, so the direct forms need only handle a single layer.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from xpir.ops import Graph, Tensor, composite, filled, iota, op, require, same, same_shape, scalar, while_loop
from xpir.ops.dtypes import HALVES, is_float, is_integer
from xpir.ops.kernels.recurrence import recur
from xpir.ops.spatial import require_choice

# For each mode: ONNX's operator, where each of its gates is among Paddle's, and its attributes.
_ONNX: dict[str, tuple[str, tuple[int, ...], dict[str, Any]]] = {
    "LSTM": ("LSTM", (0, 3, 1, 2), {}),
    "GRU": ("GRU", (1, 0, 2), {"linear_before_reset": 1}),
    "RNN_TANH": ("RNN", (0,), {}),
    "RNN_RELU": ("RNN", (0,), {}),
}


def _cell(mode: str, given: Tensor, recalled: Tensor, state: Sequence[Tensor]) -> list[Tensor]:
    """The next states, from the gates' shares of the input and of the hidden state."""
    hidden = state[0].shape[-1]

    def gate(x: Tensor, number: int) -> Tensor:
        return x.along(-1, number * hidden, (number + 1) * hidden)

    total = given + recalled
    if mode == "LSTM":
        admit, keep, emit = [op.sigmoid(gate(total, number)) for number in (0, 1, 3)]
        cell = keep * state[1] + admit * op.tanh(gate(total, 2))
        return [emit * op.tanh(cell), cell]
    if mode == "GRU":
        fresh = op.tanh(gate(given, 2) + op.sigmoid(gate(total, 0)) * gate(recalled, 2))
        return [fresh + op.sigmoid(gate(total, 1)) * (state[0] - fresh)]
    return [op.tanh(total) if mode == "RNN_TANH" else op.relu(total)]


def _at(sequence: Tensor, turn: Tensor) -> Tensor:
    return op.index_select(sequence, turn[None]).reshape(sequence.shape[1:])


def _by_role(weights: Sequence[Tensor]) -> list[Tensor]:
    """The matrices for the input and for the hidden state, then their biases, each stacked by direction."""
    middle = len(weights) // 2
    return [op.stack(half[start::2]) for half in (weights[:middle], weights[middle:]) for start in (0, 1)]


def _in_turn(sequences: Sequence[Tensor]) -> list[Tensor]:
    """A sequence for each direction, in the order in which it is visited. Doing that twice undoes it."""
    return [op.flip(x, [0]) if way else x for way, x in enumerate(sequences)]


class _Layer(NamedTuple):
    """All directions go in step: a state is (direction, batch, hidden), and a sequence has one a turn."""

    mode: str
    given: Tensor
    w_h: Tensor
    b_h: Tensor
    is_live: Tensor | None  # whether a turn lies within its sequence's length

    @staticmethod
    def of(mode: str, x: Tensor, weights: Sequence[Tensor], lengths: Tensor | None) -> "_Layer":
        ways, (_, w_h, _, b_h) = len(weights) // 4, _by_role(weights)
        given = [op.matmul(x, weights[2 * i], False, True) + weights[2 * (ways + i)] for i in range(ways)]
        is_live = None
        if lengths is not None:
            times = op.stack(_in_turn([iota(x.shape[0])] * ways), 1)
            is_live = times[..., None, None] < lengths.astype("int64")[:, None]
        return _Layer(mode, op.stack(_in_turn(given), 1), w_h, b_h[:, None], is_live)

    def step(self, turn: Tensor, given: Tensor, state: Sequence[Tensor]) -> list[Tensor]:
        following = _cell(self.mode, given, op.matmul(state[0], self.w_h, False, True) + self.b_h, state)
        if self.is_live is None:
            return following
        return [op.where(_at(self.is_live, turn), *pair) for pair in zip(following, state, strict=True)]

    def scan(self, first: Sequence[Tensor], kept: int) -> tuple[list[Tensor], list[Tensor]]:
        """The last states, and the first `kept` of the states after every turn."""
        steps, count = scalar(self.given.shape[0], "int64"), len(first)

        def advance(turn: Tensor, *carried: Tensor) -> list[Tensor]:
            state = self.step(turn, _at(self.given, turn), carried[:count])
            logs = [op.index_add(log, turn[None], state[i][None]) for i, log in enumerate(carried[count:])]
            return [turn + 1 < steps, turn + 1, *state, *logs]

        logs = [filled((self.given.shape[0], *x.shape), 0, x.dtype) for x in first[:kept]]
        _, *last = while_loop(steps > 0, [scalar(0, "int64"), *first, *logs], advance)
        return last[:count], last[count:]

    def output(self, hidden: Tensor) -> Tensor:
        hidden = hidden if self.is_live is None else op.where(self.is_live, hidden, 0)
        return op.concat(_in_turn([hidden[:, way] for way in range(int(hidden.shape[1]))]), 2)


def _checked(
    x: Tensor, states: list[Tensor], weights: list[Tensor], lengths: Tensor | None, mode: str, shape: Any
) -> list[Tensor]:
    """The first states. `shape` is the numbers of layers, of directions and of hidden features."""
    layers, ways, hidden = shape
    require_choice("mode", mode, *_ONNX)
    require(x.ndim == 3 and is_float(x.dtype), f"the input must be floats of rank 3, not {x}")
    require(layers > 0 and hidden > 0, "num_layers and hidden_size must be positive")
    require(len(states) == 1 + (mode == "LSTM"), f"{mode} does not take {len(states)} states")
    require(len(weights) == 4 * layers * ways, f"it needs {4 * layers * ways} weights, not {len(weights)}")
    for tensor in *states, *weights:
        require(tensor.dtype == x.dtype, f"{x.dtype} and {tensor.dtype} do not mix")
    rows = len(_ONNX[mode][1]) * hidden
    for i, (matrix, bias) in enumerate(zip(weights, weights[2 * layers * ways :], strict=False)):
        columns = hidden if i % 2 else x.shape[2] if i < 2 * ways else ways * hidden
        same_shape(matrix.shape, (rows, columns), f"the sizes of weight {i} and of its layer")
        same_shape(bias.shape, (rows,), f"the sizes of bias {i} and of its layer")
    if lengths is not None:
        require(is_integer(lengths.dtype) and lengths.ndim == 1, "the lengths must be a vector of integers")
        same(lengths.shape[0], x.shape[1], "the number of lengths and the batch size")
    wanted = layers * ways, x.shape[1], hidden
    for state in states:
        same_shape(state.shape, wanted, "the sizes of a state and of the network")
    return [state.reshape(wanted) for state in states]


@composite(ignores=["input_size"])
def rnn(
    x: Tensor,
    pre_state: list[Tensor],
    weight_list: list[Tensor],
    sequence_length: Tensor | None,
    dropout_state_in: Tensor,
    dropout_prob: float,
    is_bidirec: bool,
    hidden_size: int,
    num_layers: int,
    mode: str,
    is_test: bool,
) -> tuple[Tensor, Tensor, list[Tensor], Tensor]:
    """The second and fourth results are scratch space: zeros, of the type that Paddle stores."""
    ways, dtype, nothing = 1 + is_bidirec, x.dtype, scalar(0, "float32")
    first = _checked(x, pre_state, weight_list, sequence_length, mode, (num_layers, ways, hidden_size))
    if num_layers == 1 and is_test and dtype not in HALVES:
        layer = _Layer.of(mode, x, weight_list, sequence_length)
        last, (hidden,) = layer.scan(first, 1)
        return layer.output(hidden), nothing, last, nothing
    working, lasts = "float32" if dtype in HALVES else dtype, []
    for number in range(num_layers):
        if number and not is_test and dropout_prob:
            x = op.dropout(x, None, dropout_prob, False, "upscale_in_train")[0]
        states = [state.along(0, number * ways, (number + 1) * ways).astype(working) for state in first]
        starts = 2 * ways * number, 2 * ways * (num_layers + number)
        weights = [w.astype(working) for start in starts for w in weight_list[start : start + 2 * ways]]
        operands = x.astype(working), states, weights, sequence_length, dropout_state_in
        x, _, last, _ = op.rnn(*operands, 0.0, is_bidirec, 0, hidden_size, 1, mode, 0, True)
        lasts.append(last)
    last = [op.concat(parts, 0).astype(dtype) for parts in zip(*lasts, strict=True)]
    return x.astype(dtype), nothing, last, nothing


@rnn.kernel
def _(
    x: np.ndarray,
    pre_state: list[np.ndarray],
    weight_list: list[np.ndarray],
    sequence_length: np.ndarray | None,
    num_layers: int,
    mode: str,
) -> Any:
    if num_layers != 1 or x.dtype.name in HALVES or pre_state[0].shape[1] != x.shape[1]:
        return NotImplemented
    out, last = recur(mode, x, pre_state, weight_list, sequence_length)
    return out, np.zeros((), np.float32), last, np.zeros((), np.float32)


@rnn.gradient
def _(
    g: tuple[Tensor | None, None, list[Tensor], None],
    x: Tensor,
    pre_state: list[Tensor],
    weight_list: list[Tensor],
    sequence_length: Tensor | None,
    num_layers: int,
    mode: str,
) -> Any:
    """Back through time. The gradient of a general loop would keep a copy of the output for every turn."""
    from xpir.ops.autodiff.tape import or_zeros, pull_back

    if num_layers != 1 or x.dtype in HALVES:
        return NotImplemented
    layer, count = _Layer.of(mode, x, weight_list, sequence_length), len(pre_state)
    _, logs = layer.scan(pre_state, count)
    before = [op.concat([first[None], log]) for first, log in zip(pre_state, logs, strict=True)]
    g_hidden = or_zeros(pull_back(lambda: layer.output(logs[0]), logs[:1], g[:1])[0], logs[0])

    def undo(turn: Tensor, g_given: Tensor, g_w: Tensor, g_b: Tensor, *g_state: Tensor) -> list[Tensor]:
        given, state = _at(layer.given, turn), [_at(log, turn) for log in before]
        seeds = [g_state[0] + _at(g_hidden, turn), *g_state[1:]]
        sources = [given, layer.w_h, layer.b_h, *state]
        found = list(
            map(or_zeros, pull_back(lambda: layer.step(turn, given, state), sources, seeds), sources)
        )
        g_given = op.index_add(g_given, turn[None], found[0][None])
        return [turn > 0, turn - 1, g_given, g_w + found[1], g_b + found[2], *found[3:]]

    turn = scalar(x.shape[0] - 1, "int64")
    zeros = [or_zeros(None, like) for like in (layer.given, layer.w_h, layer.b_h)]
    _, *totals = while_loop(turn >= 0, [turn, *zeros, *g[2]], undo)
    g_x, *g_weights = pull_back(
        lambda: _Layer.of(mode, x, weight_list, None)[1:4], [x, *weight_list], totals[:3]
    )
    return [g_x, totals[3:], g_weights]


@rnn.onnx
def _(
    g: Graph,
    x: Tensor,
    pre_state: list[Tensor],
    weight_list: list[Tensor],
    sequence_length: Tensor | None,
    is_bidirec: bool,
    hidden_size: int,
    num_layers: int,
    mode: str,
) -> Any:
    if num_layers != 1 or x.dtype != "float32" or 0 in x.shape:  # ONNX Runtime takes no other
        return NotImplemented
    (operator, order, attributes), ways = _ONNX[mode], 1 + is_bidirec
    w_x, w_h, b_x, b_h = [
        op.concat([w.along(1, i * hidden_size, (i + 1) * hidden_size) for i in order], 1)
        for w in _by_role(weight_list)
    ]
    if mode == "RNN_RELU":
        attributes = {"activations": ["Relu"] * ways}
    lengths = None
    if sequence_length is not None:
        lengths = op.minimum(op.maximum(sequence_length, 0), x.shape[0]).astype("int32")
    hidden, *last = g.node(
        operator,
        *(x, w_x, w_h, op.concat([b_x, b_h], 1), lengths, *pre_state),
        outputs=1 + len(pre_state),
        hidden_size=hidden_size,
        direction="bidirectional" if is_bidirec else "forward",
        **attributes,
    )
    if lengths is not None:  # an empty sequence keeps its first state, where ONNX Runtime gives zeros
        is_empty = (lengths < 1)[:, None]
        last = [g.node("Where", is_empty, *pair) for pair in zip(pre_state, last, strict=True)]
    hidden = Tensor((x.shape[0], ways, x.shape[1], hidden_size), x.dtype, hidden)
    hidden = hidden.transpose([0, 2, 1, 3]) if is_bidirec else hidden
    nothing = scalar(0, "float32")
    return hidden.reshape((*x.shape[:2], ways * hidden_size)), nothing, last, nothing
