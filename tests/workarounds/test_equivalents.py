"""Each equivalent module against the one that it replaces, in eager, over more settings than a cell would try."""

import pytest

from harness.fixes.modules import swaps

FILES = ["global_max_pool", "plain_pool", "reduced_embedding", "reduced_group_norm"]
COMPARISON = """
nn, x, indices = torch.nn, torch.randn(2, 4, 6, 7, 8), torch.randint(0, 9, (8,))
pairs = [(nn.GroupNorm(2, 4, 0.1, affine), (each,)) for affine in (True, False) for each in (x, x[..., 0, 0, 0])]
for kind in ("Max", "Avg"):
    for dims, sizes in ((1, [2, 5]), (2, [3, (None, 4), (7, 1)]), (3, [(3, 7, 2), 4])):
        pool = getattr(nn, f"Adaptive{kind}Pool{dims}d")
        pairs += [(pool(size), (x[(0,) * (3 - dims)],)) for size in sizes + [1] * (kind == "Max")]
for mode in ("sum", "mean", "max"):
    weights = torch.randn(8) if mode == "sum" else None
    pairs.append((nn.EmbeddingBag(9, 3, mode=mode), (indices.view(2, 4),)))
    pairs.append((nn.EmbeddingBag(9, 3, mode=mode), (indices, torch.tensor([0, 3, 3, 8]), weights)))
    pairs.append((nn.EmbeddingBag(9, 3, mode=mode, include_last_offset=True), (indices, torch.tensor([0, 0, 8]))))
for module, inputs in pairs:
    for weight in module.parameters():
        nn.init.normal_(weight)
    assert swapped(module) is not module, module
    torch.testing.assert_close(swapped(module)(*inputs), module(*inputs))
masking = nn.EmbeddingBag.from_pretrained(torch.tensor([[1.0], [float("-inf")]]))
for module in (nn.AdaptiveMaxPool1d(1, return_indices=True), nn.EmbeddingBag(9, 3, padding_idx=0), masking):
    assert swapped(module) is module, module
"""


@pytest.mark.parametrize("torch", ["1.12", "latest"])
def test_the_pasted_code_computes_the_same(python_of, torch):
    script = "import torch\ntorch.manual_seed(0)\nmodel = torch.nn.ReLU()\n" + swaps(FILES)[-1].source + COMPARISON
    assert python_of(torch, "-c", script + "print(len(pairs))") == "30\n"
