"""The records of what probes covered, of the one that failed, and of what a pass rests on."""

from msgspec import Struct


class Assumption(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A decision of the model's Python that came out the same way on every input that ran."""

    text: str
    source: str  # "file.py:LINE"
    code: str  # the text of that line
    accepted: str = ""  # the reason of the `[[known]]` entry that accepts it


class FailedProbe(Struct, frozen=True, kw_only=True, omit_defaults=True):
    description: str
    source: str | None = None  # of the decision that came out otherwise on it, if one did
    code: str = ""
    advice: str = ""  # where it is so unlike the examples that the user may never feed it
    file: str = ""  # its inputs as .npz, within the folder of the results. Empty where nothing is written
    example: str = ""  # the Python that makes an example of that file


class Probes(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What ran in one cell beyond the examples."""

    examples: int
    ran: int  # that were judged
    sizes: dict[str, tuple[tuple[int, ...], ...]]  # for each axis of each input, those that passed, the examples' too
    fixed: dict[str, tuple[int, ...]]  # for each input, the axes that are not dynamic
    values: tuple[str, ...]  # the kinds that passed
    # The shapes of the probe on which the least of the dynamic axes was largest, unless all were at their largest.
    together: dict[str, tuple[int, ...]] = {}
    steps: int = 0  # of those that passed, the calls in a row on the graph's own outputs
    unjudged: int = 0  # on which rounding or a tie decides the answer
    notes: tuple[str, ...] = ()  # on those that were lost
    failed: FailedProbe | None = None
