"""These rules say what each operator demands of its inputs and leaves open in its results, by OpInfo's names."""

import re

# The second example scales each element by its own factor. These operators need inputs that stay sorted or equal.
_DELICATE = re.compile(r"searchsorted|bucketize|histogram(dd)?|nn\.functional\.max_unpool.*|.*\.hermitian")
_RANDOM = re.compile(
    r"rand(n|int|perm)?(_like)?|(log_)?normal(\..*)?|uniform|bernoulli|multinomial|cauchy|exponential|geometric|poisson"
    r"|(svd|pca)_lowrank|nn\.functional\.(\w*dropout(\dd)?(\.with_train)?|rrelu)"
)
_UNINITIALISED = re.compile(r"(new_)?empty(_\w+)?")
_FACTORS = (
    (r"(linalg\.)?svd", (0, 2), "singular vectors are not unique"),
    (r"(linalg\.)?eig(vals)?", (0, 1), "eigenvalues have no order, and eigenvectors are not unique"),
    (r"linalg\.eigh|symeig", (1,), "eigenvectors are not unique"),
    (r"(linalg\.)?qr|geqrf", (0, 1), "the signs of a QR decomposition are not unique"),
    (r"linalg\.lu", (0, 1, 2), "pivots are not unique"),
    (r"lu|linalg\.(lu|ldl)_factor(_ex)?", (0, 1), "pivots are not unique"),
)


def takes_scaled_inputs(operator: str) -> bool:
    return not _DELICATE.fullmatch(operator)


def is_random(operator: str) -> bool:
    return bool(_RANDOM.fullmatch(operator))


def is_uninitialised(operator: str) -> bool:
    return bool(_UNINITIALISED.fullmatch(operator))


def is_resize(operator: str) -> bool:
    return operator in ("resize_", "resize_as_")


def is_masked_reduction(operator: str) -> bool:
    """This leaves out `mean`, `var`, `std` and `median`, which promise NaN where the mask leaves nothing."""
    return bool(re.fullmatch(r"_?masked\.(sum|prod|a(rg)?m(ax|in)|norm|logsumexp)", operator))


def is_masked_normalisation(operator: str) -> bool:
    return bool(re.fullmatch(r"_?masked\.((log_)?softm(ax|in)|normalize)", operator))


def saved_statistics(operator: str) -> tuple[int, ...]:
    """Return the outputs that only a backward pass reads.

    Outside training, the CPU leaves them empty and CUDA does not.
    """
    return (1, 2) if operator in ("native_batch_norm", "_native_batch_norm_legit") else ()


def open_factors(operator: str) -> dict[int, str]:
    """Return the outputs of a decomposition that have several right values, and why."""
    return {at: why for names, outputs, why in _FACTORS if re.fullmatch(names, operator) for at in outputs}
