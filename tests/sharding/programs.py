"""Random programs on small tensors of awkward sizes."""

from functools import partial

import numpy as np

from xpir import DistBuilder, Mesh, Partial, Program, Replicate, Shard, op


class RandomProgram:
    """`random` is a `random.Random`. Each step adds one op to a tensor that is already there."""

    def __init__(self, random, meshes, dynamic, backward):
        self.random, self.meshes = random, meshes
        self.values = np.random.default_rng(random.getrandbits(32))
        shape = [random.choice([1, 2, 3, 4, 5, 6, 12]) for _ in range(random.randint(2, 3))]
        self.inputs = {"x": self.array(shape)}
        with DistBuilder() as self.builder:
            x = self.builder.input(
                "x", [None if dynamic and random.random() < 0.6 else size for size in shape]
            )
            self.tensors = [self.placed(x, meshes[0])]
            for _ in range(random.randint(2, 6)):
                step = getattr(self, random.choice(self.STEPS))
                x = self.tensors[-1] if random.random() < 0.8 else random.choice(self.tensors)
                if (made := step(x, random.randrange(x.ndim))) is not None and 0 < made.ndim < 5:
                    self.tensors.append(made)
            self.builder.output("y", self.move(self.tensors[-1], 0))
            self.builder.output("z", op.mean(op.tanh(random.choice(self.tensors))))
        self.program = Program(self.builder.module)
        if backward:
            outputs = self.program.compile(optimise=False)(self.inputs)
            self.inputs |= {f"{name}@GRAD": self.array(y.shape) for name, y in outputs.items()}
            self.program.apply("grad")

    def array(self, shape):
        return self.values.uniform(-1, 1, shape).astype("float32")

    def placed(self, x, mesh=None, may_be_partial=False):
        mesh = mesh or self.random.choice(self.meshes)
        choices = [
            *map(Shard, range(x.ndim)),
            *[Replicate(), *[Partial()] * may_be_partial] * len(mesh.shape),
        ]
        place = self.builder.reshard if self.builder.sharding(x) else self.builder.shard_tensor
        return place(x, mesh, self.random.sample(choices, len(mesh.shape)))

    def weight(self, shape):
        weight = self.builder.parameter("w", self.array(shape))
        return self.placed(weight) if self.random.random() < 0.7 else weight

    STEPS = (
        *("move", "unary", "bias", "combine", "linear", "linear", "gram", "reduce", "normalise", "transpose"),
        *("merge", "unmerge", "halves", "cut", "join", "lookup", "expand", "running_sum"),
    )

    def move(self, x, axis):
        return self.placed(x, may_be_partial=True)

    def unary(self, x, axis):
        return self.random.choice([op.tanh, op.gelu, op.sigmoid, lambda x: op.scale(x, 1.5, 0.25)])(x)

    def bias(self, x, axis):
        weight = self.weight([size if isinstance(size, int) else 1 for size in x.shape[axis:]])
        return self.random.choice([op.add, op.multiply, op.subtract])(x, weight)

    def combine(self, x, axis):
        other = self.random.choice([y for y in self.tensors if y.shape == x.shape])
        return self.random.choice([op.add, op.multiply])(x, other)

    def linear(self, x, axis):
        if isinstance(x.shape[-1], int):
            return x @ self.weight([x.shape[-1], self.random.choice([3, 4, 6, 12])])

    def gram(self, x, axis):
        if x.ndim > 1:
            return op.matmul(x, op.tanh(x), axis % 2 == 0, axis % 2 == 1)

    def reduce(self, x, axis):
        reduce = self.random.choice([op.sum, op.mean, op.max, op.min, partial(op.prod, reduce_all=False)])
        return reduce(x, [axis], keepdim=axis % 2 == 0)

    def normalise(self, x, axis):
        if axis % 2 or not isinstance(x.shape[-1], int) or x.shape[-1] < 4:
            return op.softmax(x, axis)
        return op.layer_norm(x, self.weight(x.shape[-1:]), None, 0.1, x.ndim - 1)[0]

    def transpose(self, x, axis):
        return x.moveaxis(axis, -1)

    def merge(self, x, axis):
        if axis:
            return x.reshape((*x.shape[: axis - 1], x.shape[axis - 1] * x.shape[axis], *x.shape[axis + 1 :]))

    def unmerge(self, x, axis):
        if x.shape[axis] % (part := self.random.choice([2, 3])) == 0:
            sizes = self.random.sample([part, x.shape[axis] // part], 2)
            return x.reshape((*x.shape[:axis], *sizes, *x.shape[axis + 1 :]))

    def halves(self, x, axis):
        if isinstance(x.shape[axis], int) and x.shape[axis] % 2 == 0:
            first, second = op.split_with_num(x, 2, axis)
            return first * op.sigmoid(second)

    def cut(self, x, axis):
        if isinstance(size := x.shape[axis], int):
            start = self.random.randrange(size)
            return x.along(axis, start, self.random.randint(start + 1, size))

    def join(self, x, axis):
        return op.concat([x, op.tanh(x)], axis)

    def lookup(self, x, axis):
        if isinstance(size := x.shape[axis], int):
            index = self.builder.parameter("index", self.values.integers(0, size, 5))
            return op.index_select(x, self.placed(index), axis)

    def expand(self, x, axis):
        return x[None].expand((3, *x.shape))

    def running_sum(self, x, axis):
        return op.cumsum(x, axis)


MESHES = [
    [Mesh.of(a=2)],
    [Mesh.of(a=3)],
    [Mesh.of(a=4)],
    [Mesh.of(a=2, b=2)],
    [Mesh.of(a=3, b=2)],
    [Mesh.of(a=2, b=1, c=2)],
    [Mesh.of(a=2), Mesh.of(a=2, first_rank=2)],
    [Mesh.of(a=2, b=2), Mesh.of(a=3, first_rank=2)],
]
