from tests.ops.sample import PADDLES_GRADIENT_IS_WRONG, array, call, fixed, floats

GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}
STEPS, BATCH, FEATURES, HIDDEN = 4, 3, 2, 3


def rnn(mode, layers=1, ways=1, lengths=None, dtype="float32", dropout=0.0, is_test=False, features=FEATURES):
    rows = GATES[mode] * HIDDEN
    inputs = [FEATURES] * ways + [ways * HIDDEN] * ways * (layers - 1)
    shapes = [(rows, columns) for size in inputs for columns in (size, HIDDEN)] + [(rows,)] * 2 * len(inputs)
    weights = [fixed(floats(*shape, low=-1, high=1, dtype=dtype, seed=i)) for i, shape in enumerate(shapes)]
    states = [floats(layers * ways, BATCH, HIDDEN, dtype=dtype, seed=i) for i in range(1 + (mode == "LSTM"))]
    operands = floats(STEPS, BATCH, features, dtype=dtype), states, weights, lengths, array([], "uint8")
    sample = call("rnn", *operands, dropout, ways == 2, FEATURES, HIDDEN, layers, mode, 0, is_test)
    return sample.but(results=(0, 2))


LENGTHS = array([4, 1, 3], "int32")

# With lengths, Paddle's gradient of the backward direction's hidden weights is wrong.
SAMPLES = [
    rnn("LSTM", ways=2, lengths=array([2, 0, 4], "int32")).but(lacks=PADDLES_GRADIENT_IS_WRONG),
    rnn("LSTM", layers=2, dropout=0.5, is_test=True),
    rnn("GRU", layers=2, ways=2),
    rnn("GRU", lengths=LENGTHS, dtype="float64"),
    rnn("RNN_TANH", dtype="float16", is_test=True),
    rnn("RNN_RELU", ways=2, lengths=LENGTHS).but(lacks=PADDLES_GRADIENT_IS_WRONG),
]

INVALID = [rnn("LSTM", features=5), rnn("GRU", lengths=array([1, 2], "int32"))]
