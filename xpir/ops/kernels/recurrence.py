"""One recurrent layer on arrays."""

from collections.abc import Sequence

import numpy as np

# The gates that pass through a sigmoid, and how many gates there are.
_SIGMOIDS = {"LSTM": ((0, 1, 3), 4), "GRU": ((0, 1), 3)}


def recur(
    mode: str,
    x: np.ndarray,
    states: Sequence[np.ndarray],
    weights: Sequence[np.ndarray],
    lengths: np.ndarray | None,
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The outputs and the last states. `weights` is in Paddle's order: matrices, then biases.

    A sigmoid is (1 + tanh(x / 2)) / 2, so one call of tanh serves every gate.
    """
    (steps, batch, features), (ways, _, hidden) = x.shape, states[0].shape
    sigmoids, gates = _SIGMOIDS.get(mode, ((), 1))
    half = np.repeat([0.5 if gate in sigmoids else 1 for gate in range(gates)], hidden).astype(x.dtype)
    shift, split = 1 - half, 2 * hidden
    out = np.empty((steps, batch, ways, hidden), x.dtype)
    last = [np.empty_like(state) for state in states]
    total = np.empty((batch, gates * hidden), x.dtype)
    parts = np.split(total, gates, 1)
    for way in range(ways):
        w_x, w_h, b_x, b_h = [weights[start + 2 * way + i] for start in (0, 2 * ways) for i in (0, 1)]
        inputs = (x.reshape(steps * batch, features) @ w_x.T).reshape(steps, *total.shape)
        inputs += b_x if mode == "GRU" else b_x + b_h
        w_h = np.ascontiguousarray(w_h.T) if steps > 8 else w_h.T
        state = [each[way] for each in states]
        for t in range(steps)[:: -1 if way else 1]:
            np.dot(state[0], w_h, total)
            if mode == "GRU":
                total += b_h
                both = total[:, :split]
                both += inputs[t, :, :split]
                both[...] = np.tanh(both * 0.5) * 0.5 + 0.5
                fresh = np.tanh(parts[0] * parts[2] + inputs[t, :, split:])
                following = [fresh + parts[1] * (state[0] - fresh)]
            elif mode == "LSTM":
                total += inputs[t]
                total *= half
                np.tanh(total, total)
                total *= half
                total += shift
                cell = parts[1] * state[1] + parts[0] * parts[2]
                following = [parts[3] * np.tanh(cell), cell]
            else:
                total += inputs[t]
                following = [np.tanh(total) if mode == "RNN_TANH" else np.maximum(total, 0)]
            if lengths is not None:
                is_live = (t < lengths)[:, None]
                following = [np.where(is_live, *pair) for pair in zip(following, state, strict=True)]
            state = following
            out[t, :, way] = state[0]
        for each, value in zip(last, state, strict=True):
            each[way] = value
    if lengths is not None:
        out[np.arange(steps)[:, None] >= lengths] = 0
    return out.reshape(steps, batch, ways * hidden), last
