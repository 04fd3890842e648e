"""Choosing the names of a file's dynamic axes and outputs, from the sizes that they were seen to have.

Two axes of one name are a claim that their sizes are always equal, on which runtimes fuse nodes and reuse memory.
So axes share a name only if their sizes varied, and were equal on every input that was tried. Those include the probes,
which move apart whatever the model lets them. Two axes of one input never share a name unless told to.
"""

import itertools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct

from harness.errors import UsageError, unknown
from harness.facts.graphs import Renaming
from harness.flags import NewName

_CACHE = re.compile(r"past|cache", re.IGNORECASE)
_COLOURS = (1, 3, 4)


class Port(Struct, frozen=True, kw_only=True):
    """An input or an output of a graph."""

    name: str
    declared: Sequence[int | str]  # for each axis its fixed size, or else the exporter's name for it, if any
    seen: Sequence[Sequence[int] | None]  # its shape on each input that was tried, where that is known
    is_float: bool = True


class Interface(Struct, frozen=True, kw_only=True):
    file: str  # by which a user may single it out
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    sizes_follow_values: bool = False  # so that an output may have had an input's size by chance


class Wishes(Struct, frozen=True):
    """The names that the user gave."""

    axes: Sequence[NewName] = ()
    outputs: Sequence[NewName] = ()


class _Axis(Struct, frozen=True):
    port: str
    number: int
    from_end: int
    symbol: str  # the exporter's
    sizes: tuple[int | None, ...]

    def __str__(self) -> str:
        return f"{self.port}.{self.number}"

    def pairs(self, other: "_Axis") -> set[tuple[int, int]]:
        both = zip(self.sizes, other.sizes, strict=True)
        return {(own, its) for own, its in both if own is not None and its is not None}

    def follows(self, others: Iterable["_Axis"]) -> bool:
        """Sizes that never changed show nothing."""
        return all(len(pairs) > 1 and all(own == its for own, its in pairs) for pairs in map(self.pairs, others))


def chosen_names(interface: Interface, wishes: Wishes) -> Renaming:
    """Wishes for what this file does not have are left to `refuse_unmet`."""
    outputs = _output_names(interface, wishes)
    wished = _axis_wishes(interface, wishes, outputs)
    names, taken = dict[_Axis, str](), set(wished.values())
    ports = {port.name: port for port in (*interface.inputs, *interface.outputs)}
    for group in _groups(interface):
        name = next((wished[axis] for axis in group if axis in wished), None)
        if name is None:
            first = group[0]
            stem = re.sub(r"\W", "_", outputs.get(first.port, first.port))
            role = _role(ports[first.port], first.number) if ports[first.port] in interface.inputs else None
            usual = [role, f"{stem}_{role}"] if role else []
            name = _first_free([*usual, f"{stem}_axis_{first.number}"], taken)
        taken.add(name)
        names.update({axis: wished.get(axis, name) for axis in group})
    _refuse_false_claims(names, wished)
    axes = {name: [""] * len(port.declared) for name, port in ports.items()}
    for axis, name in names.items():
        axes[axis.port][axis.number] = name
    return Renaming({port: its for port, its in axes.items() if any(its)}, outputs)


def refuse_unmet(interfaces: Sequence[Interface], wishes: Wishes) -> None:
    """Raise UsageError for a name that no file has anything to give to."""
    for wish in wishes.outputs:
        if not any(_output_of(interface, wish) for interface in interfaces):
            known = [port.name for interface in interfaces for port in interface.outputs]
            raise UsageError(f"--output-name {wish}: {unknown('output', wish.old, known)}")
    for wish in wishes.axes:
        name, _, number = wish.old.rpartition(".")
        ports = [port for one in interfaces if (port := _port_of(one, name, _output_names(one, wishes)))]
        if not ports:
            known = [port.name for interface in interfaces for port in (*interface.inputs, *interface.outputs)]
            raise UsageError(f"--axis-name {wish}: {unknown('input or output', name, known)}")
        if not any(_axis_of(port, int(number)) for port in ports):
            declared = ports[0].declared
            if not -len(declared) <= int(number) < len(declared):
                raise UsageError(f"--axis-name {wish}: {name} has rank {len(declared)}, so it has no axis {number}")
            raise UsageError(
                f"--axis-name {wish}: that axis is fixed at {declared[int(number)]}. "
                "An axis is dynamic, and has a name, only if the examples differ along it"
            )


def _dynamic_axes(port: Port) -> list[_Axis]:
    rank = len(port.declared)
    shapes = [shape if shape is not None and len(shape) == rank else None for shape in port.seen]
    return [
        _Axis(port.name, number, rank - number, symbol, tuple(shape[number] if shape else None for shape in shapes))
        for number, symbol in enumerate(port.declared)
        if isinstance(symbol, str)
    ]


def _groups(interface: Interface) -> list[list[_Axis]]:
    """Each group begins with the axis that it is named after. A mask or a vector says least about its axes."""
    groups: list[list[_Axis]] = []
    for port in sorted(interface.inputs, key=lambda port: ("mask" in port.name.lower(), len(port.declared) < 2)):
        for axis in _dynamic_axes(port):
            open_groups = (group for group in groups if all(other.port != port.name for other in group))
            if group := next(filter(axis.follows, open_groups), None):
                group.append(axis)
            else:
                groups.append([axis])
    of_inputs = [(group, list(group)) for group in groups]
    for axis in itertools.chain.from_iterable(map(_dynamic_axes, interface.outputs)):
        found = [group for group, inputs in of_inputs if axis.follows(inputs)]
        if interface.sizes_follow_values:
            found = [group for group in found if axis.symbol and any(axis.symbol == one.symbol for one in group)]
        if len(found) > 1:  # as with pictures that were all square
            found = [group for group in found if group[0].from_end == axis.from_end]
        if len(found) == 1:
            found[0].append(axis)
        else:
            groups.append([axis])
    return groups


def _role(port: Port, number: int) -> str | None:
    """Guess what an input's axis is, by the layouts that are usual in PyTorch."""
    declared, rank = port.declared, len(port.declared)
    if rank == 1:
        return "length"
    if number == 0:
        return "batch"
    if rank > 2 and _CACHE.search(port.name):
        return "past_sequence"
    if not port.is_float or "mask" in port.name.lower():
        return "sequence" if rank == 2 else None
    if rank == 2:
        return "length"
    if rank == 3:
        return "sequence" if number == 1 else "length" if isinstance(declared[1], int) else "features"
    if rank == 4 and declared[3] in _COLOURS and declared[1] not in _COLOURS:
        return ("height", "width")[number - 1]
    if rank > 5:
        return None
    return "channels" if number == 1 else ("depth", "height", "width")[number - rank]


def _first_free(candidates: Sequence[str], taken: Collection[str]) -> str:
    numbered = (f"{candidates[-1]}_{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain(candidates, numbered) if name not in taken)


def _within(interface: Interface, name: str) -> str:
    return name.removeprefix(f"{interface.file}:")


def _output_of(interface: Interface, wish: NewName) -> str | None:
    return next((port.name for port in interface.outputs if port.name == _within(interface, wish.old)), None)


def _port_of(interface: Interface, name: str, outputs: Mapping[str, str]) -> Port | None:
    """An output answers to its new name too."""
    ports, name = (*interface.inputs, *interface.outputs), _within(interface, name)
    return next((port for port in ports if name in (port.name, outputs.get(port.name))), None)


def _axis_of(port: Port, number: int) -> _Axis | None:
    return next((axis for axis in _dynamic_axes(port) if number in (axis.number, -axis.from_end)), None)


def _general_first(wishes: Sequence[NewName]) -> list[NewName]:
    """So that a name for one file wins over one for all."""
    return sorted(wishes, key=lambda wish: ":" in wish.old)


def _output_names(interface: Interface, wishes: Wishes) -> dict[str, str]:
    """Another output's old name is refused too, since the file is paired with its model by names."""
    found = {old: wish for wish in _general_first(wishes.outputs) if (old := _output_of(interface, wish))}
    owners = {port.name: f"the input {port.name}" for port in interface.inputs}
    owners |= {port.name: f"the output {port.name}" for port in interface.outputs}
    for old, wish in found.items():
        if wish.new != old and wish.new in owners:
            raise UsageError(f"--output-name {wish}: that name is taken by {owners[wish.new]}")
        owners[wish.new] = f"the output {old}"
    return {old: wish.new for old, wish in found.items() if wish.new != old}


def _axis_wishes(interface: Interface, wishes: Wishes, outputs: Mapping[str, str]) -> dict[_Axis, str]:
    found: dict[_Axis, NewName] = {}
    for wish in _general_first(wishes.axes):
        name, _, number = wish.old.rpartition(".")
        port = _port_of(interface, name, outputs)
        if port and (axis := _axis_of(port, int(number))):
            earlier = found.get(axis, wish)
            if earlier.new != wish.new and (":" in earlier.old) == (":" in wish.old):
                raise UsageError(f"--axis-name {earlier} and {wish} give one axis two names")
            found[axis] = wish
    return {axis: wish.new for axis, wish in found.items()}


def _refuse_false_claims(names: Mapping[_Axis, str], wished: Mapping[_Axis, str]) -> None:
    for (axis, name), (other, its_name) in itertools.product(wished.items(), names.items()):
        unequal = [(own, its) for own, its in axis.pairs(other) if own != its] if name == its_name else []
        if unequal:
            own, its = min(unequal)
            raise UsageError(
                f"--axis-name: {axis} and {other} cannot both be {name}, which tells a runtime that their sizes are "
                f"always equal. The model also takes or gives them as {own} and {its}"
            )
