"""Seeing a script's calls of its ONNX Runtime sessions."""

from __future__ import annotations

import functools
import importlib
import os
import weakref
from dataclasses import replace
from typing import Any, Callable, Mapping, Sequence

import numpy as np

from harness.facts.programs import PassedOver, Piece
from harness.workers.onnx.running import flat
from harness.workers.process import tensors
from harness.workers.programs.log import Log, Value

KIND = "InferenceSession"


class Sessions:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._pieces: dict[int, Piece] = {}
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._files: Any = weakref.WeakKeyDictionary()
        session = importlib.import_module("onnxruntime").InferenceSession
        session.__init__ = self._opening(session.__init__)
        session.run = self._around(session.run)
        if hasattr(session, "run_with_ort_values"):
            session.run_with_ort_values = self._around(session.run_with_ort_values)
        for name in ("run_with_iobinding", "run_async"):
            if hasattr(session, name):
                setattr(session, name, self._unseen(getattr(session, name)))

    def pieces(self) -> dict[int, Piece]:
        return {number: replace(piece, calls=self._log.counts[number]) for number, piece in self._pieces.items()}

    def _around(self, run: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(run)
        def hooked(session: Any, output_names: Any, *rest: Any, **keywords: Any) -> Any:
            feeds = rest[0] if rest else keywords.get("input_feed", keywords.get("input_dict_ort_values"))
            names = [output.name for output in session.get_outputs()]
            if not (self._log.is_listening and isinstance(feeds, Mapping) and set(output_names or ()) <= set(names)):
                return run(session, output_names, *rest, **keywords)
            fed = [wanted for wanted in session.get_inputs() if feeds.get(wanted.name) is not None]
            kinds = " ".join(one.type for one in (*fed, *session.get_outputs()))
            if "bfloat16" in kinds or "sparse" in kinds or not all(one.type.startswith("tensor(") for one in fed):
                self._pass_over(session, "it takes a sequence or a map, or deals in bfloat16 or sparse tensors")
                return run(session, output_names, *rest, **keywords)
            with self._log.inside_a_piece():
                inputs = [_value(_as_fed(feeds[wanted.name], wanted.type)) for wanted in fed]
                results = run(session, names, *rest, **keywords)  # all of them, so that the recording is whole
                outputs = _outputs(names, results)
                piece = self._piece(session, [wanted.name for wanted in fed], list(outputs))
                self._log.begin(piece, inputs)(list(outputs.values()))
            return [results[names.index(name)] for name in output_names or names]

        return hooked

    def _unseen(self, run: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(run)
        def hooked(session: Any, *arguments: Any, **keywords: Any) -> Any:
            self._pass_over(session, f"it is called through {run.__name__}, whose tensors are not seen")
            return run(session, *arguments, **keywords)

        return hooked

    def _pass_over(self, session: Any, why: str) -> None:
        if self._log.is_listening:
            self._log.passed_over.setdefault(_shown(session), PassedOver(_shown(session), why, is_unseen=True))

    def _opening(self, start: Callable[..., None]) -> Callable[..., None]:
        """The path is settled at once, since the script may change its working folder."""

        @functools.wraps(start)
        def hooked(session: Any, *arguments: Any, **keywords: Any) -> None:
            start(session, *arguments, **keywords)
            if session._model_path:
                self._files[session] = os.path.abspath(os.fsdecode(session._model_path))

        return hooked

    def _piece(self, session: Any, inputs: Sequence[str], outputs: Sequence[str]) -> int:
        """Sessions of one file are one piece, since some scripts open it anew for each call."""
        if session not in self._files:
            self._files[session] = self._saved(session)
        key = (self._files[session], tuple(inputs), tuple(outputs))
        if key not in self._numbers:
            number = self._numbers[key] = self._log.new_piece(os.path.splitext(_shown(session))[0])
            name = self._log.names[number]
            self._pieces[number] = Piece(name, _shown(session), KIND, "", inputs, outputs, 0, graph=key[0])
        return self._numbers[key]

    def _saved(self, session: Any) -> str:
        """Write out the graph of a session that was made from bytes."""
        with tensors.written_to(self._log.tensors):
            return tensors.path_of(tensors.write(np.frombuffer(session._model_bytes, np.uint8)))


def _shown(session: Any) -> str:
    return os.path.basename(os.fsdecode(session._model_path or "session"))


def _as_fed(value: Any, kind: str) -> Any:
    """ONNX Runtime takes a plain list, and gives it the dtype that the graph wants."""
    if isinstance(value, (list, tuple)) and "string" not in kind:
        name = kind[len("tensor(") : -1]
        return np.array(value, {"float": "float32", "double": "float64"}.get(name, name))
    return value.numpy() if hasattr(value, "numpy") else value


def _outputs(names: Sequence[str], results: Sequence[Any]) -> dict[str, Value]:
    """A sequence or a map counts as its members."""
    found = {}
    for name, result in zip(names, results):
        for at, member in enumerate(flat([result.numpy() if hasattr(result, "numpy") else result])):
            found[f"{name}.{at}" if isinstance(result, (list, dict)) else name] = _value(member)
    return found


def _value(array: Any) -> Value:
    array = tensors.plain(array)
    return Value(array, "string" if array.dtype.kind == "U" else array.dtype.name, lambda: tensors.write(array))
