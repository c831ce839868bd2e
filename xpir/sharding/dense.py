"""One rank's program: dense tensors of local shapes, and Paddle's collectives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from xpir.dialects.attributes import from_python, to_python
from xpir.dialects.create import describe
from xpir.dialects.pd_dist import MoveOp, PlacingOp
from xpir.dialects.placements import REPLICATE, Mesh, Partial, Shard, Sharding
from xpir.dialects.types import shape_of, tensor_type
from xpir.dialects.weights import Weights, attach_weights, weights_of
from xpir.errors import InputError, UnsupportedError
from xpir.ops import Tensor, op
from xpir.ops.interface import input_name, output_name, weight_name
from xpir.ops.tensor import Opaque
from xpir.sharding.calls import Call, Trace, stored_name
from xpir.sharding.composites import WholeComposites, options_of
from xpir.sharding.manifest import SIZE_INPUT
from xpir.sharding.moves import Cut, along_axis, by_exchange, nothing
from xpir.sharding.nodes import draws
from xpir.sharding.pieces import Extent, share_of
from xpir.sharding.rebuild import Rebuilder
from xpir.sharding.routes import Move
from xpir.symbolic import Dim, Expr


class _Share(NamedTuple):
    """A rank's part of a weight, cut when it is read."""

    weights: Weights
    name: str
    sharding: Sharding
    rank: int

    def read(self) -> np.ndarray:
        return share_of(self.weights[self.name], self.sharding, self.rank)


class Partition:
    """A program whose tensors are all placed and whose reshards are all moves, checked op by op."""

    def __init__(self, module: ModuleOp) -> None:
        self.trace = trace = Trace(module)
        self.shardings: dict[Tensor, Sharding] = {}
        for value in trace.values:
            for x, sharding in trace.stated(value):
                if self.shardings.setdefault(x, sharding) != sharding and x.data is None:
                    _refuse(value.owner)
        self.meshes: dict[Call, Mesh | None] = {}
        composites = WholeComposites(trace)
        for call in trace.calls:
            self._check(call, composites)
        meshes = dict.fromkeys(sharding.mesh for sharding in self.shardings.values())
        self.ranks = 1 + max((rank for mesh in meshes for rank in mesh.ranks), default=0)
        groups = (
            mesh.group(rank, axis)
            for mesh in meshes
            for axis in range(len(mesh.shape))
            for rank in mesh.ranks
        )
        self.rings = {ring: i for i, ring in enumerate(dict.fromkeys([tuple(range(self.ranks)), *groups]))}

    def sharding(self, x: Tensor, mesh: Mesh) -> Sharding:
        sharding = self.shardings.get(x)
        return Sharding.replicated(mesh) if sharding is None or x.data is not None else sharding

    def move(self, call: Call) -> Move:
        before = next(sharding for _, sharding in self.trace.stated(call.operation.operands[0]))
        return Move(to_python(call.operation.attributes["kind"]), before, self.shardings[call.results[0]])

    def _check(self, call: Call, composites: WholeComposites) -> None:
        operation, ports = call.operation, [*call.operands, *call.results]
        tensors = [x for x in ports if x.data is None and not isinstance(x, Opaque)]
        if any(x not in self.shardings for x in tensors):
            _refuse(operation)
        placed = [self.shardings[x] for x in (*tensors[::-1], *ports) if x in self.shardings]
        mesh = self.meshes[call] = placed[0].mesh if placed else None
        if isinstance(operation, MoveOp):
            is_sound = self.move(call).is_possible(Extent.of(call.results[0], {}))
        elif isinstance(operation, PlacingOp):
            raise UnsupportedError(
                "run propagate-sharding and lower-reshard first", place=describe(operation)
            )
        elif mesh is None or any(
            name_of(operation) is not None for name_of in (input_name, weight_name, output_name, stored_name)
        ):
            is_sound = True
        else:
            shardings, count = [self.sharding(x, mesh) for x in ports], len(call.operands)
            if call.parts is None:
                made = Sharding(mesh, (Partial() if draws(call) else REPLICATE,) * len(mesh.shape))
                is_sound = shardings == [Sharding.replicated(mesh)] * count + [made] * len(call.results)
            elif call.is_primitive:
                part = call.parts[0]
                is_sound = options_of(part, mesh, [self.sharding(x, mesh) for x in part.ports]) is not None
            else:
                is_sound = composites.results(call, mesh, shardings[:count]) == shardings[count:]
        if not is_sound:
            _refuse(operation)

    def program(self, rank: int) -> ModuleOp:
        if not 0 <= rank < self.ranks:
            raise InputError(f"there is no rank {rank}; the program has {self.ranks}")
        with _RankWriter(self, rank) as writer:
            for call in self.trace.calls:
                writer.write(call)
        attach_weights(writer.module, weights_of(writer.module).updated(writer.shares))
        return writer.module


def _refuse(operation: object) -> NoReturn:
    cause = (
        "it cannot run on each rank's shards as they are placed; run propagate-sharding first or, "
        "if that placed them, fix the dynamic sizes with `xpir opt --shape`"
    )
    raise UnsupportedError(cause, place=describe(operation))  # pyright: ignore[reportArgumentType]


class _RankWriter(Rebuilder):
    def __init__(self, partition: Partition, rank: int) -> None:
        super().__init__(partition.trace)
        self.partition, self.rank = partition, rank
        self.held: dict[Tensor, Tensor] = {}
        self.shares: dict[str, _Share] = {}
        self._outputs = 0

    def unknown(self, symbol: Expr) -> Dim:
        if str(symbol) not in self.trace.input_symbols:
            return super().unknown(symbol)
        name = f"{SIZE_INPUT}{symbol}"
        attributes = {"name": name, "shape": (-1,), "dtype": "bool", "place": (0, 0, "")}
        ruler = self.scope.unknown((-1,), "bool", name, True)
        return self.emit("pd_op.data", [], attributes, [ruler])[0].shape[0]

    def _local(self, x: Tensor) -> Tensor:
        if x not in self.held:
            self.held[x] = self.known(x)
        return self.held[x]

    def _bind(self, old: Tensor, new: Tensor, sharding: Sharding | None) -> None:
        if old.data is not None or old in self.held:
            return
        shape = old.shape if sharding is None else sharding.local_shape(old.shape)
        if len(shape) != new.ndim or any(
            type(a) is type(b) is int and a != b for a, b in zip(shape, new.shape, strict=True)
        ):
            cause = f"a rank's result is {new}, and its shard {list(shape)}: the op's factors need a resize"
            raise UnsupportedError(cause, place=describe(self.scope.operation))  # pyright: ignore
        self.held[old] = new
        self.learn(shape, new)
        self.learn_elements(old, new)

    def write(self, call: Call) -> None:
        partition, mesh = self.partition, self.partition.meshes[call]
        self.start(call)
        if isinstance(call.operation, MoveOp):
            self._write_move(call, partition.move(call))
            return
        is_here = all(x in self.held or x.data is not None for x in call.operands)
        if not is_here or (mesh is not None and self.rank not in mesh.ranks) or call.parts == []:
            return
        if call.parts is None:
            old, new, is_random = call.results, self._write_copy(call), draws(call)
        elif call.is_primitive and mesh is not None:
            part = call.parts[0]
            old, new, is_random = part.results, self._write_primitive(call, mesh), part.signature.is_random
        else:
            old, is_random = call.results, False
            new = self.call_again(call, [self._local(x) for x in call.operands])
        for x, result in zip(old, new, strict=True):
            sharding = partition.shardings.get(x)
            if (
                is_random
                and sharding
                and any(sharding.mesh.coordinates(self.rank)[i] for i, _ in sharding.partials())
            ):
                result = nothing(result.shape, result.dtype, "sum")
            self._bind(x, result, sharding)

    def _write_copy(self, call: Call) -> list[Tensor]:
        operation, operands = call.operation, [self._local(x) for x in call.operands]
        weight = weight_name(operation)
        sharding = next((self.partition.shardings.get(x) for x in call.results), None)
        if sharding is None or (weight is None and input_name(operation) is None):
            results = self.copy(call, operands)
            if output_name(operation) is not None:
                self._outputs += 1
                if "col" in (attributes := self.module.body.block.last_op.attributes):  # pyright: ignore
                    attributes["col"] = from_python(self._outputs - 1, "i32")
            return results
        shape = sharding.local_shape(shape_of(operation.results[0].type))
        results = self.copy(call, [], tensor_type(shape, call.results[0].dtype))
        if "shape" in (attributes := results[0].value.owner.attributes):
            attributes["shape"] = from_python(shape, "IntArray")
        if weight is not None and (weights := weights_of(self.trace.module)).has_values(weight):
            self.shares[weight] = _Share(weights, weight, sharding, self.rank)
        return results

    def _write_primitive(self, call: Call, mesh: Mesh) -> Sequence[Tensor]:
        part = call.parts[0]  # pyright: ignore[reportOptionalSubscript]
        shardings = [self.partition.sharding(x, mesh) for x in part.ports]
        operands = [self._local(x) for x in part.operands]
        if part.rule is None or not any(sharding.shards() for sharding in shardings):
            return self.call_again(part, operands)
        rule, table = part.rule, None
        for axis, (ranks, position) in enumerate(zip(mesh.shape, mesh.coordinates(self.rank), strict=True)):
            option: Any = tuple(sharding.placements[axis] for sharding in shardings)
            for port in rule.to_mask(option, ranks):
                cut = Cut(option[port], part.operands[port].shape, ranks, self.dim)
                operands[port] = cut.masked(operands[port], position, rule.reduce)
            if rule.splits_table(option):
                table = Cut(option[0], part.operands[0].shape, ranks, self.dim), position
        shapes = [sharding.local_shape(x.shape) for x, sharding in zip(part.ports, shardings, strict=True)]
        resized = part.resize(shapes) if part.resize else {}
        if table is None:
            return self.call_again(part, operands, **resized)
        # Another rank's rows read as zeros, and nothing is added to them.
        operands[1], is_own = table[0].own_indices(operands[1], table[1], operands[0].ndim)
        if len(operands) == 2:
            return [op.where(is_own, self.call_again(part, operands, **resized)[0], 0)]
        return self.call_again(part, [*operands[:2], op.where(is_own, operands[2], 0)], **resized)

    def _write_move(self, call: Call, move: Move) -> None:
        (whole,), mesh, rank = call.results, move.before.mesh, self.rank
        x = self._local(call.operands[0]) if rank in mesh.ranks else None
        if move.kind == "exchange":
            x = by_exchange(x, whole, Extent.of(whole, {}), move, rank)
        elif x is not None:
            axis = move.axis

            def cut(shard: Shard) -> Cut:
                return Cut(shard, whole.shape, mesh.shape[axis], self.dim)

            ring = self.partition.rings[mesh.group(rank, axis)]
            x = along_axis(x, move, mesh.coordinates(rank)[axis], ring, cut)
        if x is not None:
            self._bind(whole, x, move.after)
