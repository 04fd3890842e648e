"""Remember findings from one search to the next, so that a repeated search fails only on what is new."""

import threading
from pathlib import Path

import msgspec
from msgspec import Struct

from harness.errors import UsageError
from harness.files import check_writable, write_atomically
from harness.search.discoveries import Discovery
from harness.search.known import VAGUE


class Sighting(Struct, frozen=True, forbid_unknown_fields=True):
    kind: tuple[str, ...]  # the family, the symptom and the runtimes that show it
    traits: tuple[str, ...]  # of the draw, where the symptom says too little

    @classmethod
    def of(cls, finding: Discovery) -> "Sighting":
        symptom, draw = finding.symptom, finding.draw
        targets = sorted({f"{cell.exporter}/{cell.runtime}" for cell in finding.cells})
        kind = finding.family, symptom.status, symptom.cause, symptom.operator, *symptom.passes, *targets
        if symptom.passes or symptom.status not in VAGUE:
            return cls(tuple(map(str, kind)), ())
        return cls(tuple(map(str, kind)), tuple(sorted(set(draw.program.operators) if draw.program else draw.traits)))


class Seen:
    """The findings in a file of --seen. It is safe to use from several threads."""

    def __init__(self, path: Path) -> None:
        check_writable(path, is_file=True)
        try:
            self._earlier = msgspec.json.decode(path.read_bytes(), type=list[Sighting]) if path.exists() else []
        except (msgspec.DecodeError, OSError) as error:
            raise UsageError(f"--seen {path} is not a file that a search wrote: {error}") from error
        self._path, self._all, self._lock = path, list(self._earlier), threading.Lock()

    def recalls(self, finding: Discovery) -> bool:
        """Say whether an earlier search had this finding, and keep it for later ones if not.

        A finding that there was no time to shrink may have further traits.
        """
        new = Sighting.of(finding)
        if any(
            old == new or (not finding.shrunk and old.kind == new.kind and set(old.traits) <= set(new.traits))
            for old in self._earlier
        ):
            return True
        with self._lock:
            self._all.append(new)
            write_atomically(self._path, msgspec.json.format(msgspec.json.encode(self._all)) + b"\n")
        return False
