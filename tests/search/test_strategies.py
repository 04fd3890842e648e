"""Drawing, which needs no torch, and whether torch takes what the catalogue's strategies draw."""

import ast
import itertools
import json

import pytest

from harness.errors import UsageError
from harness.models.catalogue import builtin_folder
from harness.search.families import load_families
from harness.search.sampling import samples
from harness.search.strategies import Tensor, call

# Prints the share of each group of model functions that eager takes.
IN_EAGER = """
import json, sys, torch

def takes(function, source):
    names = {"torch": torch}
    exec(source, names)
    try:
        model, *examples = names[function]()
        return all(model(*each if isinstance(each, tuple) else [each]) is not None for each in examples)
    except (RuntimeError, ValueError, IndexError):
        return False

groups = json.load(sys.stdin)
print(json.dumps({name: sum(takes(*each) for each in group) / len(group) for name, group in groups.items()}))
"""


def drawn(family, count, seed=1, non_finite=False):
    return [each.draw for each in itertools.islice(samples(family, seed, non_finite=non_finite), count)]


@pytest.mark.slow
def test_the_newest_torch_takes_most_draws_of_every_family(monkeypatch, python_of):
    monkeypatch.setattr("harness.search.sampling.BATCH", 10)  # drawing takes longer than eager does
    families = load_families([])
    assert {family.name for family in families} <= {"graphs", *(path.stem for path in builtin_folder().glob("*.py"))}
    groups = {
        family.name: [(draw.function, draw.source) for draw in drawn(family, 8 * len(family.strategies))]
        for family in families
    }
    shares = json.loads(python_of("latest", "-c", IN_EAGER, input=json.dumps(groups)))
    assert {name: share for name, share in shares.items() if share < 0.5} == {}


def test_draws_depend_on_the_seed_alone_and_hold_nan_only_if_asked():
    (family,) = load_families(["PADDING"])
    first = drawn(family, 12)
    assert first == drawn(family, 12) != drawn(family, 12, seed=2)
    assert len({draw.source for draw in first}) == 12
    special = {"nan", "inf", "-inf"}
    assert not any(special & draw.traits for draw in first)
    assert any(special & draw.traits for draw in drawn(family, 24, non_finite=True))


def test_a_small_strategy_is_drawn_whole_and_then_ends(tmp_path, strategies):
    text = "@strategy\ndef few(draw):\n    return call('sum', Tensor(shape=(2, 2)), dim=draw(st.integers(-2, 1)))\n"
    (family,) = load_families([], strategies(tmp_path, "few", text))
    assert sorted(draw.label for draw in drawn(family, 99)) == [f"sum[dim={dim}]" for dim in (-1, -2, 0, 1)]


def test_text_in_an_argument_stays_text():
    text = "a\"b'\n{x}\\"
    tree = ast.parse(call("pad", Tensor(shape=(1,)), mode=text).source)
    assert [node.value.value for node in ast.walk(tree) if isinstance(node, ast.keyword)] == [text]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("import absent_module\n", r"bad\.py:4: ModuleNotFoundError"),
        ("def plain(draw): ...\n", "no function that is marked @strategy"),
        ("@strategy\ndef f(draw):\n    return draw(FLAG) + 1\n", r"bad\.py:6: TypeError"),
        ("@strategy\ndef f(draw):\n    return draw(FLAG)\n", "f must return a call, layer or expression"),
    ],
)
def test_a_mistake_in_a_file_of_strategies_is_named(tmp_path, strategies, text, said):
    with pytest.raises(UsageError, match=said):
        drawn(load_families([], strategies(tmp_path, "bad", text))[0], 1)
