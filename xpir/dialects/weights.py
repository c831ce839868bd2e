"""The values of a program's parameters: read when first needed, and never changed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from copy import copy
from typing import TYPE_CHECKING, Protocol, cast

from xdsl.dialects.builtin import ModuleOp

from xpir.dialects.pir import ParameterOp
from xpir.errors import WeightsError

if TYPE_CHECKING:
    from numpy import ndarray


class StoredArray(Protocol):
    """An array that is still in its file."""

    def read(self) -> ndarray: ...


class _NoSuchWeight(WeightsError, KeyError):
    """A KeyError too, as Mapping's `get` needs."""


class Weights(Mapping[str, "ndarray"]):
    """Arrays by parameter name.

    An entry of None is a parameter without values: reading it raises WeightsError, with `absence` as
    the reason.
    """

    def __init__(
        self,
        entries: Mapping[str, ndarray | StoredArray | None],
        absence: str = "the program has no weights file",
    ) -> None:
        self._entries = dict(entries)
        self.absence = absence

    def __getitem__(self, name: str) -> ndarray:
        if name not in self._entries:
            raise _NoSuchWeight(f"there is no parameter {name!r}")
        if (entry := self._entries[name]) is None:
            raise WeightsError(f"parameter {name!r} has no values: {self.absence}")
        array = cast("StoredArray", entry).read() if hasattr(entry, "read") else cast("ndarray", entry)
        view = array.view()
        view.flags.writeable = False
        return view

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def has_values(self, name: str) -> bool:
        return self._entries.get(name) is not None

    def entry(self, name: str) -> ndarray | StoredArray | None:
        """What the store holds under this name, unread."""
        return self._entries.get(name)

    def updated(self, entries: Mapping[str, ndarray | StoredArray | None]) -> Weights:
        """A new store that also holds these entries, in place of any with the same names."""
        weights = Weights(self._entries, self.absence)
        weights._entries.update(entries)
        return weights


def parameter_names(module: ModuleOp) -> list[str]:
    """The parameters that the program reads, in order and without repeats."""
    return list(dict.fromkeys(op.parameter_name.data for op in module.walk() if type(op) is ParameterOp))


def attach_weights(module: ModuleOp, weights: Weights) -> None:
    # A module's location is the one thing that xDSL hands on to a clone and leaves out of the printed
    # program, so the store rides on a private copy of it.
    module.location = copy(module.location)
    vars(module.location)["weights"] = weights


def weights_of(module: ModuleOp) -> Weights:
    if "weights" not in vars(module.location):
        attach_weights(module, Weights(dict.fromkeys(parameter_names(module))))
    return vars(module.location)["weights"]


def add_weight(module: ModuleOp, name_hint: str, array: ndarray) -> str:
    """Stores the array under a name that no other weight has, and returns that name."""
    weights = weights_of(module)
    name, number = name_hint, len(weights)
    while name in weights:
        name, number = f"{name_hint}_{number}", number + 1
    attach_weights(module, weights.updated({name: array}))
    return name
