"""Other values for a model's inputs."""

NEGATED_VIEW = """
import torch
from harness.workers.inputs.variations import array_of
print(array_of(torch.tensor([1 + 2j], dtype=torch.complex128).conj().imag))
"""


def test_an_input_whose_change_of_sign_is_pending_can_be_varied(python_of, pytestconfig):
    assert python_of("1.12", "-c", NEGATED_VIEW, cwd=pytestconfig.rootpath) == "[-2.]\n"
