"""Linear algebra on small matrices, by Gauss-Jordan elimination that is written out for each column."""

from __future__ import annotations

from typing import Any

import torch

from harness.workers.fixes.equivalents.sizes import fixed_size

MOST_COLUMNS = 32


def inverse(input: Any) -> Any:
    return _eliminated(input, torch.zeros_like(input) + torch.eye(fixed_size(input, -1), dtype=input.dtype))[0]


def solve(input: Any, other: Any, left: bool = True) -> Any:
    if not left:
        raise NotImplementedError
    is_vector = other.dim() == 1 or (other.dim() == input.dim() - 1 and other.shape == input.shape[:-1])
    columns = other.unsqueeze(-1) if is_vector else other
    # Adding zeros gives both sides the same batch.
    zeros = torch.zeros_like(input[..., :1]) + torch.zeros_like(columns[..., :1])
    solution = _eliminated(input + zeros, columns + zeros)[0]
    return solution.squeeze(-1) if is_vector else solution


def determinant(input: Any) -> Any:
    return _eliminated(input, input[..., :1])[1]


def _eliminated(matrix: Any, right: Any) -> tuple[Any, Any]:
    """Return the solution and the determinant. Each pivot is the largest that is left in its column."""
    size = fixed_size(matrix, -1)
    if not matrix.is_floating_point() or not 0 < size <= MOST_COLUMNS:
        raise NotImplementedError
    rows, numbers, last = torch.cat([matrix, right], -1).double(), torch.arange(size)[:, None], matrix.dim() - 1
    product = torch.ones_like(rows[..., :1, :1])
    for at in range(size):
        best = rows[..., at : at + 1].abs().masked_fill(numbers < at, -1).argmax(last - 1, True)
        pivot_row = rows.masked_fill(numbers != best, 0).sum(last - 1, True)
        pivot = pivot_row[..., at : at + 1]
        product = torch.where(product == 0, product, product * torch.where(best == at, pivot, -pivot))
        rows, pivot_row = torch.where(numbers == best, rows[..., at : at + 1, :], rows), pivot_row / pivot
        rows = torch.where(numbers == at, pivot_row, rows - rows[..., at : at + 1] * pivot_row)
    return rows[..., size:].to(matrix.dtype), product[..., 0, 0].to(matrix.dtype)


EQUIVALENTS: dict[str, Any] = {
    "linalg_solve": solve,
    **dict.fromkeys(["inverse", "linalg_inv"], inverse),
    **dict.fromkeys(["det", "linalg_det"], determinant),
}
