"""The torch calls that a failure points to, the likeliest first."""

import re

from harness.diagnose.blame import STRICT
from harness.facts.workarounds import ModelCalls
from harness.fixes.candidates import Candidates, Fault
from harness.judge.finding import WRONG_OUTPUTS, Kind
from harness.results.vocabulary import Stage

MOST_SUSPECTS = 3
# For an ONNX operator that a runtime fails on, the torch calls that come out as it.
_WRITTEN_BY = {
    "Loop": "embedding_bag",
    "LSTM|GRU|RNN": "lstm|gru|rnn_.*",
    "Resize": ".*upsample.*",
    "MaxPool": ".*max_pool.*",
    "AveragePool": ".*avg_pool.*",
    "Pad": "pad|constant_pad_nd",
    "Conv": "conv.d",
    "TopK": "sort|argsort",
    "Attention": "scaled_dot_product_attention",
    "Squeeze|If": "squeeze",
    "Scatter.*": "scatter.*|index_(put|add)_?",
    ".*Loss": ".*_loss.*",
}


def suspects(fault: Fault, calls: ModelCalls, candidates: Candidates) -> list[str]:
    finding, graph, made = fault.finding, fault.graph, calls.operators
    if fault.runtime == STRICT and finding.kind in WRONG_OUTPUTS:
        parting = candidates.parting(fault.changes)
        # A result that is only of the wrong dtype or rank has the right values, so the last calls come next.
        last = [name for name in reversed(made) if made[name]] if finding.kind is not Kind.VALUES else []
        named = [*(parting.calls if parting else ()), *last]
    elif graph is None:
        words = {word.strip("_").lower() for word in re.findall(r"\w+", " ".join([finding.said, *finding.operators]))}
        named = [name for name in made if name.strip("_") in words]
        named = sorted(named, key=len, reverse=True) + [name for name, ran in made.items() if words.intersection(ran)]
    else:
        nodes = finding.operators or (graph.facts.operators if finding.stage is Stage.COMPARE else ())
        patterns = [
            written for kinds, written in _WRITTEN_BY.items() if any(re.fullmatch(kinds, node) for node in nodes)
        ]
        patterns += [node.lower() for node in finding.operators]
        named = [name for pattern in patterns for name in made if re.fullmatch(pattern, name)]
        named.sort(key=lambda name: "upsample" not in name)  # TVM's Resize is the node that it gets wrong most
    known = {one.call for one in calls.equivalents}
    return [name for name in dict.fromkeys(named) if name in known][:MOST_SUSPECTS]
