"""Random programs full of in-place ops, views, lists and control flow, and their meaning.

`evaluate` shares NumPy buffers wherever Paddle shares memory; `test_aliasing.py` holds it to Paddle.
"""

import numpy as np

from xpir.dialects.create import attribute_values
from xpir.dialects.syntax import parse_module
from xpir.dialects.verify import verify

TYPES = {"$T": "tensor<2xf32>", "$V": "tensor<1x2xf32>", "$S": "tensor<1xf32>", "$B": "tensor<1xi1>"}
X = np.array([1, 2], "float32")
PRELUDE = """
%x = pd_op.data "x" : $T
%one = pd_op.full {shape = [2], value = 1.0} : $T
%a = pd_op.add(%x, %one) : $T
%true = pd_op.full {shape = [1], value = 1.0, dtype = bool} : $B
%false = pd_op.full {shape = [1], value = 0.0, dtype = bool} : $B
"""


def program(body, outputs):
    fetches = [
        f'pd_op.fetch({value}) {{name = "out{col}", col = {col}, persistable = true}} : $T'
        for col, value in enumerate(outputs)
    ]
    text = "\n".join([PRELUDE, body, *fetches])
    for short, full in TYPES.items():
        text = text.replace(short, full)
    module = parse_module(text)
    verify(module)
    return module


class Writer:
    def __init__(self, random, kinds):
        self.random, self.kinds, self.lines, self.count = random, kinds, [], 0

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def emit(self, text):
        name = self.name()
        self.lines.append(f"{name} = {text}")
        return name

    def block(self, values, length, depth):
        values = list(values)

        def pick():
            return self.random.choice(values[-4:] + values)

        for _ in range(length):
            kind = self.random.choice([k for k in self.kinds if depth < 2 or k not in ("branch", "loop")])
            values.extend(getattr(self, kind)(pick, values, depth))
        return values

    def plain(self, pick, values, depth):
        text = self.random.choice(
            [f"pd_op.add({pick()}, {pick()})", f"pd_op.subtract({pick()}, %one)", f"pd_op.assign({pick()})"]
        )
        return [self.emit(f"{text} : $T") for _ in range(self.random.randint(1, 2))]

    def again(self, pick, values, depth):
        return [
            self.emit(
                self.random.choice(["pd_op.add(%x, %a) : $T", "pd_op.full {shape = [2], value = 1.0} : $T"])
            )
        ]

    def write(self, pick, values, depth):
        target = pick()
        others = [value for value in values if value != target]
        name = self.random.choice(["add_", "subtract_", "assign_out_"])
        operands = (target, self.random.choice(others))[:: -1 if name == "assign_out_" else 1]
        return [self.emit(f"pd_op.{name}({', '.join(operands)}) : $T")]

    def share(self, pick, values, depth):
        return [self.emit(f"pd_op.{self.random.choice(['share_data', 'share_data_'])}({pick()}) : $T")]

    def view(self, pick, values, depth):
        wide = self.emit("pd_op.full_int_array {value = [1, 2], dtype = int64} : tensor<2xi64>")
        view = self.emit(f"pd_op.reshape_({pick()}, {wide}) : $V")
        if self.random.random() < 0.5:
            view = self.emit(f"pd_op.add_({view}, {pick()}) : $V")
        return [self.emit(f"pd_op.flatten_({view}) {{start_axis = 0, stop_axis = 1}} : $T")]

    def pack(self, pick, values, depth):
        packed = self.emit(f"pir_vec.combine({pick()}, {pick()}) : tuple<$T, $T>")
        written = self.write(pick, values, depth) if self.random.random() < 0.5 else []
        member = self.emit(f"pir_vec.slice({packed}) {{index = {self.random.randint(0, 1)}}} : $T")
        return [*written, member, self.emit(f"pd_op.add_n({packed}) : $T")]

    def branch(self, pick, values, depth):
        result = self.emit(f"pir_cf.if({self.random.choice(['%true', '%false'])}) : $T then {{")
        for ending in ("} else {", "}"):
            inner = self.block(values, self.random.randint(0, 2), depth + 1)
            self.lines += [f"pir_cf.yield({self.random.choice(inner[-3:])})", ending]
        return [result]

    def loop(self, pick, values, depth):
        start = self.emit("pd_op.full {shape = [1], value = 0.0} : $S")
        limit = self.emit(f"pd_op.full {{shape = [1], value = {self.random.randint(0, 3)}.0}} : $S")
        condition = self.emit(f"pd_op.less_than({start}, {limit}) : $B")
        count, p, q, last, *results = (self.name() for _ in range(6))
        self.lines.append(
            f"{last}, {', '.join(results)} = pir_cf.while({condition}, {start}, {pick()}, {pick()})"
            f" : $S, $T, $T do({count}: $S, {p}: $T, {q}: $T) {{"
        )
        inner = self.block([*values, p, q], self.random.randint(1, 3), depth + 1)
        count = self.emit(f"pd_op.increment({count}) : $S")
        condition = self.emit(f"pd_op.less_than({count}, {limit}) : $B")
        yielded = [self.random.choice([own, *inner[-3:]]) for own in (p, q)]
        self.lines += [f"pir_cf.yield({condition}, {count}, {', '.join(yielded)})", "}"]
        return results


STRAIGHT = ("plain", "again", "again", "write", "write", "share", "view", "pack")
NESTED = (*STRAIGHT, "branch", "loop")


def random_program(random, kinds=NESTED):
    writer = Writer(random, kinds)
    values = writer.block(["%x", "%one", "%a"], random.randint(2, 7), 0)
    return program("\n".join(writer.lines), random.sample(values[2:], 2))


def _write(target, value):
    target[...] = value
    return target


MEANINGS = {
    "add": lambda x, y: x + y,
    "add_": lambda x, y: _write(x, x + y),
    "add_n": lambda members: members[0] + members[1],
    "assign": np.copy,
    "assign_out_": lambda x, target: _write(target, x),
    "combine": lambda *members: members,
    "data": lambda **_: X.copy(),
    "flatten": lambda x, **_: x.flatten(),
    "flatten_": lambda x, **_: x.reshape(-1),
    "full": lambda shape, value, dtype, place: np.full(shape, value, dtype),
    "full_int_array": lambda value, **_: np.array(value),
    "increment": lambda x, value: x + value,
    "less_than": np.less,
    "reshape": lambda x, shape: x.reshape(shape).copy(),
    "reshape_": lambda x, shape: x.reshape(shape),
    "shape64": lambda x: np.array(x.shape),
    "share_data": lambda x: x,
    "share_data_": lambda x: x,
    "slice": lambda members, index, **_: members[index],
    "subtract": lambda x, y: x - y,
    "subtract_": lambda x, y: _write(x, x - y),
}


def evaluate(module):
    values, outputs = {}, {}

    def run(block, arguments=()):
        values.update(zip(block.args, arguments, strict=True))
        for op in block.ops:
            name, operands = op.name.partition(".")[2], [values[value] for value in op.operands]
            if name == "yield":
                return operands
            if name == "fetch":
                outputs[attribute_values(op)["name"]] = operands[0]
                continue
            if name == "if":
                results = run(op.regions[0 if operands[0] else 1].block)
            elif name == "while":
                condition, *results = operands
                while condition:
                    condition, *results = run(op.regions[0].block, results)
            else:
                attributes = {} if name == "combine" else attribute_values(op)
                results = [MEANINGS[name](*operands, **attributes)]
            values.update(zip(op.results, results, strict=True))

    run(module.body.block)
    return {name: array.tolist() for name, array in outputs.items()}
