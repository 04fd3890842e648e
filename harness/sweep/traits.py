"""What PyTorch's operators demand of their inputs and leave open in their results, by OpInfo's names."""

import re

from harness.sweep.database import ListedSample

# Scaling each element by a factor of its own would unsort, or unequal, what must be sorted or equal.
_DELICATE = re.compile(r"searchsorted|bucketize|histogram(dd)?|nn\.functional\.max_unpool.*|.*\.hermitian")
_RANDOM = re.compile(
    r"rand(n|int|perm)?(_like)?|(log_)?normal(\..*)?|uniform|bernoulli|multinomial|cauchy|exponential|geometric|poisson"
    r"|(svd|pca)_lowrank|nn\.functional\.(\w*dropout(\dd)?(\.with_train)?|rrelu)"
)
_UNINITIALISED = re.compile(r"(new_)?empty(_\w+)?")
# Which output holds indices. `max`, `min`, `argmax` and `argmin` promise the first of a tie, so they are not here.
_INDICES = (
    (r"argsort", 0),
    (r"sort|topk|kthvalue|(nan)?median|mode|cumm(ax|in)|nn\.functional\.(adaptive_|fractional_)?max_pool\dd", 1),
)
_FACTORS = (
    (r"(linalg\.)?svd", (0, 2), "singular vectors are not unique"),
    (r"(linalg\.)?eig(vals)?", (0, 1), "eigenvalues have no order, and eigenvectors are not unique"),
    (r"linalg\.eigh|symeig", (1,), "eigenvectors are not unique"),
    (r"(linalg\.)?qr|geqrf", (0, 1), "the signs of a QR decomposition are not unique"),
    (r"linalg\.lu", (0, 1, 2), "pivots are not unique"),
    (r"lu|linalg\.(lu|ldl)_factor(_ex)?", (0, 1), "pivots are not unique"),
)
_CASTS = ("byte", "char", "short", "int", "long")


def takes_scaled_inputs(operator: str) -> bool:
    return not _DELICATE.fullmatch(operator)


def is_random(operator: str) -> bool:
    return bool(_RANDOM.fullmatch(operator))


def is_uninitialised(operator: str) -> bool:
    return bool(_UNINITIALISED.fullmatch(operator))


def returns_a_python_value(operator: str) -> bool:
    return operator in ("item", "equal", "allclose", "is_nonzero")


def is_resize(operator: str) -> bool:
    return operator in ("resize_", "resize_as_")


def is_integer_cast(operator: str) -> bool:
    return operator in _CASTS


def is_masked_reduction(operator: str) -> bool:
    """Not `mean`, `var`, `std` or `median`, which promise NaN where the mask leaves nothing."""
    return bool(re.fullmatch(r"_?masked\.(sum|prod|a(rg)?m(ax|in)|norm|logsumexp)", operator))


def is_masked_normalisation(operator: str) -> bool:
    return bool(re.fullmatch(r"_?masked\.((log_)?softm(ax|in)|normalize)", operator))


def tied_output(operator: str, sample: ListedSample) -> int | None:
    """The output whose indices may point at any of several equal values."""
    if sample.kwargs.get("stable") == "True":
        return None
    return next((output for names, output in _INDICES if re.fullmatch(names, operator)), None)


def pooled_axes(operator: str) -> int:
    match = re.search(r"pool(\d)d", operator)
    return int(match[1]) if match else 0


def is_unsorted(operator: str, sample: ListedSample) -> bool:
    """Whether the call leaves the order of its first output open, and so that of the others."""
    position = {"topk": 4, "unique": 1}.get(operator)
    return position is not None and "False" in (sample.kwargs.get("sorted"), *sample.args[position : position + 1])


def saved_statistics(operator: str) -> tuple[int, ...]:
    """The outputs that only a backward pass reads. Outside training, the CPU leaves them empty and CUDA does not."""
    return (1, 2) if operator in ("native_batch_norm", "_native_batch_norm_legit") else ()


def open_factors(operator: str) -> dict[int, str]:
    """The outputs of a decomposition that have several right values, and why."""
    return {at: why for names, outputs, why in _FACTORS if re.fullmatch(names, operator) for at in outputs}
