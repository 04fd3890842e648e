"""Gather the cases into the subjects that a visitor may ask about, each with the names that find it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from harness.report.answers.subjects import call_of, folded
from harness.results.records import Cell, Results

# Each line holds the names of one thing, folded. The first is that of its function.
_SYNONYMS = [
    "interpolate upsample resize upsamplenearest upsamplebilinear upsamplingnearest upsamplingbilinear"
    " upsamplebilinear2daa upsamplebicubic2daa",  # the kernels that antialias=True calls
    "scaleddotproductattention sdpa",
    "multiheadattentionforward multiheadattention mha",
    "binarycrossentropywithlogits bcewithlogitsloss",
    "binarycrossentropy bceloss",
    "crossentropy crossentropyloss",
    "kldiv kldivloss",
    "pad reflectionpad replicationpad zeropad constantpad circularpad",
    "silu swish",
    "gridsample gridsampler",
    "cat concat concatenate",
    "clamp clip",
    "div truedivide divide",
    "mul multiply",
    "sub rsub subtract",
    "remainder mod modulo",
    "trapezoid trapz",
]
# The methods behind `2 % x` and the like. Folded, `__rand__` would pass for torch.rand.
_REFLECTED = {
    **{f"Tensor.__r{name}__": f"torch.{name}" for name in ("add", "div", "matmul", "mod", "mul", "pow", "sub")},
    **{f"Tensor.__r{name}__": f"torch.bitwise_{name}" for name in ("and", "or", "xor")},
}
_NAMES_OF = {name: line.split() for line in _SYNONYMS for name in line.split()}
_OTHER_NAMES = {
    "conv": ["convolution"],
    "detectors": ["detector", "detection", "objectdetection", "objectdetector"],
    "vit": ["visiontransformer"],
}
_AXES = re.compile(r"[123]d$")
_ONE_FUNCTION = re.compile(r"batchnorm|instancenorm|pad|interpolate|gridsample")  # for modules of any number of axes
_NAMESPACE = re.compile(r"(torch\.ops\.aten|torch|nn|F|Tensor(?!\.unfold$))\.")  # F.unfold is another thing


@dataclass
class Subject:
    titles: set[str] = field(default_factory=set)  # the calls, or the one name of a model or a family
    cases: set[str] = field(default_factory=set)  # keys of Results.cases
    names: list[str] = field(default_factory=list)  # folded. No two subjects share one


def subjects(results: Results) -> list[Subject]:
    """Return the torch calls, the models, and the families of each, such as MaxPool and llama."""
    firsts = {cell.case_key: cell for cell in results.cells}
    calls: dict[str, Subject] = defaultdict(Subject)
    families: dict[str, Subject] = defaultdict(Subject)
    models = []
    for key, cell in firsts.items():
        call = call_of(cell, results.cases.get(key))
        if call is None:
            models.append(cell)
            continue
        name = _key(call.name)
        _add(calls[name], call.name, key)
        if _AXES.search(name):
            _add(families[_AXES.sub("", name)], call.name, key)
        if re.search(r"pool\dd$", name):
            _add(families["pooling"], call.name, key)
    found = {**families, **calls}
    for key, subject in _of_models(models, firsts.values(), results).items():
        found.setdefault(key, subject)  # a case called mean_by_len does not take the name of torch.mean
    taken = set(found)
    for key, subject in found.items():
        others = [name for name in dict.fromkeys(_other_names(key)) if name not in taken]
        # Where a model has taken a call's synonym, as CLIP has, the call keeps it with its namespace.
        lost = [name for name in _NAMES_OF.get(key, ()) if name in taken and name != key and key in calls]
        subject.names = [key, *others, *(f"{space}.{name}" for name in lost for space in ("torch", "tensor"))]
        taken.update(others)
    return list(found.values())


def _add(subject: Subject, title: str, case: str) -> None:
    subject.titles.add(title)
    subject.cases.add(case)


def _key(call: str) -> str:
    call = _REFLECTED.get(call, call)
    namespace = _NAMESPACE.match(call)
    name = folded(call[namespace.end() :] if namespace else call)
    stem = _AXES.sub("", name)
    stem = _NAMES_OF.get(stem, [stem])[0]
    return stem if _ONE_FUNCTION.fullmatch(stem) else _NAMES_OF.get(name, [name])[0]


def _of_models(models: list[Cell], every: Iterable[Cell], results: Results) -> dict[str, Subject]:
    """Give each model a subject. Its first word has one too, which holds every case that starts with that word."""
    found: dict[str, Subject] = defaultdict(Subject)
    words = {cell.function.split("_")[0] for cell in models}
    for cell in every:
        word = cell.function.split("_")[0]
        if word and word in words and not cell.swept:
            _add(found[folded(word)], cell.function, cell.case_key)
    for cell in models:
        _add(found[folded(cell.function)], cell.function, cell.case_key)
        record = results.cases.get(cell.case_key)
        if record and re.search(r"\bdetection\.[A-Z]", record.source):
            _add(found["detectors"], cell.function, cell.case_key)
    return found


def _other_names(key: str) -> Iterator[str]:
    names = _NAMES_OF.get(key, [key])
    yield from names
    yield from _OTHER_NAMES.get(key, ())
    if _ONE_FUNCTION.fullmatch(key):
        yield from (f"{name}{axes}d" for name in names for axes in "123")
    if not key.startswith(("masked.", "sparse.")):
        yield key.rpartition(".")[2]
