"""How cells, counts and lists are named in sentences."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from harness.results.data import DataSummary, Distribution
from harness.results.drift import LARGEST_ERROR, Drift, Growth
from harness.results.metrics import HIGHEST_SNR, Channels, Loss, Metric
from harness.results.probes import Probes
from harness.results.records import NO_TORCH, Cell
from harness.results.vocabulary import Status

EXPORTER_WARNS = "the exporter warns: "  # sets its words apart from the harness's own, among a cell's warnings
METRIC_NAMES = {
    Metric.SNR: "signal-to-noise ratio",
    Metric.COSINE: "cosine",
    Metric.TOP1: "top-1 agreement",
    Metric.MATCHED: "matched rows",
}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def few(items: Sequence[str], most: int) -> str:
    return listed([*items[:most], f"{len(items) - most:,} more"] if len(items) > most else items)


def shortened(text: str, most: int) -> str:
    """Put the text on one line, and cut out its middle if it is long. The end may say what to do."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most * 2 // 3]} [...] {text[-(most // 3) :]}"


def is_all_fixed(probes: Probes) -> bool:
    """Say whether the inputs have axes, of which none is dynamic."""
    return any(probes.sizes.values()) and all(len(probes.fixed[name]) == len(its) for name, its in probes.sizes.items())


def by_status(counts: Mapping[Status, int]) -> str:
    """As in "2 mismatch, 5 pass", the gravest first."""
    return ", ".join(f"{counts[status]} {status}" for status in Status if status in counts)


def release_name(torch: str, variant: str | None) -> str:
    if torch == NO_TORCH:
        return "none"
    return f"{torch} ({variant})" if variant else torch


def settings_name(cell: Cell) -> str:
    return f"{cell.exporter}, {cell.export_type}, opset {cell.opset_requested or 'default'}, {cell.runtime}"


def cell_name(cell: Cell) -> str:
    return f"{cell.case_key} on torch {release_name(cell.torch, cell.variant)}, {settings_name(cell)}"


def common_cause(cells: Sequence[Cell]) -> str:
    """One line for cells that fail alike. A signature with placeholders for numbers and names reads badly."""
    [(detail, count)] = Counter(cell.detail for cell in cells).most_common(1)
    if count == len(cells):
        return detail
    cause, *others = {cell.cause for cell in cells}
    reads_well = cells[0].status in (Status.MISMATCH, Status.INCONCLUSIVE) or cause in detail
    return cause if cause and reads_well and not others else f"e.g. {detail}"


def coverage_lines(cell: Cell) -> list[str]:
    """Say how many probes passed, with which kinds of value, and the sizes that each input had."""
    if (probes := cell.probes) is None:
        return []
    kinds = f", with {listed(probes.values)}" if probes.values else ""
    unjudged = f". On {probes.unjudged} more, rounding or a tie decides the answer" if probes.unjudged else ""
    alike: dict[str, list[str]] = {}
    for name, axes in probes.sizes.items():
        sizes = [f"{seen[0]} (fixed)" if at in probes.fixed[name] else _sizes(seen) for at, seen in enumerate(axes)]
        alike.setdefault(f"[{', '.join(sizes)}]" if sizes else "", []).append(name)
    lines = [f"{_names(names)}: {shape}" for shape, names in alike.items() if shape]
    if is_all_fixed(probes):
        cure = "" if cell.onnx else ". Only an axis that the model was given in two sizes is dynamic"
        lines.append(f"Every axis is fixed, so the graph takes no other size{cure}")
    if probes.together:
        by_shape: dict[tuple[int, ...], list[str]] = {}
        for name, reached in probes.together.items():
            by_shape.setdefault(reached, []).append(name)
        shapes = listed([f"{_names(names)} {list(shape)}" for shape, names in by_shape.items()][:3])
        lines.append(f"The axes were not all that large at once. Together they reached {shapes}")
    if probes.steps:
        lines.insert(0, f"{counted(probes.steps, 'step')} in a row, each on the graph's own outputs of the one before")
    return [f"the examples and {counted(probes.ran, 'probe')}{kinds}{unjudged}", *lines]


def _sizes(sizes: Sequence[int]) -> str:
    spelt = f"{len(sizes)} sizes from {sizes[0]} to {sizes[-1]}" if len(sizes) > 8 else ", ".join(map(str, sizes))
    return f"{{{spelt}}}"


def _names(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 4 else f"{', '.join(names[:2])} and {len(names) - 2} more"


def figure_text(metric: Metric, value: float) -> str:
    """Round down, so that a figure that misses its minimum never reads as if it met it."""
    if metric is Metric.SNR:
        return f"{rounded_down(value, 1):.1f} dB"
    return f"{rounded_down(value, 5):.5f}" if metric is Metric.COSINE else f"{rounded_down(value, 3):.1%}"


def rounded_down(value: float, digits: int) -> float:
    return float(math.floor(round(value * 10**digits, 6)) / 10**digits)


def loss_figures(loss: Loss) -> str:
    ratio = f"{METRIC_NAMES[Metric.SNR]} {figure_text(Metric.SNR, loss.snr)}"
    if loss.channels:
        ratio += f" in {channels_name(loss.channels)} ({loss.channels.whole_snr:.1f} dB over all channels)"
    others = {metric: loss.figure(metric) for metric in (Metric.COSINE, Metric.TOP1, Metric.MATCHED)}
    figures = [
        f"{METRIC_NAMES[metric]} {figure_text(metric, value)}" for metric, value in others.items() if value is not None
    ]
    return listed([*figures, ratio, f"largest error {loss.largest_error:.3g}"])


def data_lines(data: DataSummary) -> list[str]:
    """Say how many inputs passed, and the sizes that they had."""
    inputs = f"{counted(data.count, 'input')} of {data.source}" if data.source else counted(data.count, "drawn input")
    unjudged = f", and {data.unjudged:,} could not be judged" if data.unjudged else ""
    alike: dict[str, list[str]] = {}
    for name, axes in data.sizes.items():
        sizes = [str(least) if least == most else f"some of {least} to {most}" for least, most in axes]
        alike.setdefault(f"[{', '.join(sizes)}]", []).append(name)
    return [
        f"{inputs}: {data.met:,} passed{unjudged}",
        *(f"{_names(names)}: {shape}" for shape, names in alike.items()),
    ]


def distribution_line(found: Distribution) -> str:
    if found.metric is Metric.SNR and found.lowest == HIGHEST_SNR:
        return f"{found.output}: the same on every input"
    values = {"lowest": found.lowest, "5th percentile": found.fifth, "median": found.median, "highest": found.highest}
    figures = ", ".join(f"{name} {figure_text(found.metric, value)}" for name, value in values.items())
    return f"{found.output}, {METRIC_NAMES[found.metric]}: {figures}"


def error_text(share: float) -> str:
    if share >= LARGEST_ERROR:
        return "NaN, infinity or another shape"
    return f"{share:.0%}" if share >= 0.1 else f"{share * 100:.2g}%" if share >= 1e-4 else f"{share:.1g}"


def drift_lines(drift: Drift) -> tuple[str, ...]:
    """Describe a stream, and then the error of each of its outputs."""
    frames = f", fed {drift.source} in its order" if drift.source else ""
    stream = f"{counted(drift.steps, 'step')}, each side on its own state ({_names(drift.state)}){frames}"
    return (stream, *(_growth_line(drift, growth) for growth in drift.growth))


def _growth_line(drift: Drift, growth: Growth) -> str:
    """Give the error of every third passage, ending with the last."""
    if not any(growth.errors):
        return f"{growth.output}: no error"
    passages = list(zip(growth.errors, drift.ends, strict=False))[::-3][::-1]
    errors = ", ".join(f"{error_text(error)} by step {end:,}" for error, end in passages)
    unjudged = ". That is not judged, since rounding alone takes the reference as far from itself"
    return f"{growth.output}, error: {errors}{unjudged if growth.unjudged else ''}"


def channels_name(channels: Channels) -> str:
    runs = [str(first) if first == last else f"{first} to {last}" for first, last in channels.runs]
    noun = "channel" if runs == [str(channels.runs[0][0])] else "channels"
    return f"{noun} {listed([*runs[:4], 'others'] if len(runs) > 4 else runs)} of axis {channels.axis}"
