"""When to try each rule of workers/fixes/rules/, which writes one type of node from others."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from harness.judge.finding import Finding, Kind, RuntimeFailure
from harness.results.vocabulary import Stage


class NodeRule(Struct, frozen=True):
    function: str
    summary: str  # with a place for the operators
    operators: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()  # of which such a node must take one


Use = tuple[NodeRule, str]  # on the nodes of one operator

_FLOATS, _INT64 = ("FLOAT", "DOUBLE", "FLOAT16"), ("INT64",)
_KEEP_NAN, _KEEP_BITS = "write {} so that it treats NaN as torch does", "write {} so that it keeps all bits of an int64"
_ACTIVATIONS = ("Relu", "LeakyRelu", "PRelu", "Elu", "Selu", "Celu", "HardSigmoid", "HardSwish", "Softplus", "Sigmoid")
_FOR_KERNELS = (
    NodeRule("pass_nan_on", _KEEP_NAN, (*_ACTIVATIONS, "Tanh", "Erf", "Exp", "Clip", "Max", "Min", "Sign"), _FLOATS),
    NodeRule("let_nan_win", _KEEP_NAN, ("ReduceMax", "ReduceMin", "MaxPool", "GlobalMaxPool"), _FLOATS),
    NodeRule("rank_nan_first", _KEEP_NAN, ("ArgMax", "ArgMin", "TopK"), _FLOATS),
    NodeRule("sum_in_parts", _KEEP_BITS, ("ReduceSum",), _INT64),
    NodeRule("extreme_in_halves", _KEEP_BITS, ("ReduceMax", "ReduceMin"), _INT64),
    NodeRule("multiply_out", _KEEP_BITS, ("ReduceProd",), _INT64),
    NodeRule("power_by_squaring", "write {} of integers as products", ("Pow",), ("INT64", "INT32")),
    NodeRule("remainder_by_division", _KEEP_BITS, ("Mod",), _INT64),
    NodeRule(
        "choose_by_comparing", "write {} of int64 as comparisons", ("Max", "Min", "Clip", "Relu", "Abs", "Sign"), _INT64
    ),
    NodeRule("index_flat", "write {} on flattened data", ("GatherElements", "ScatterElements"), ("INT64", "INT32")),
)
_CAST_TO_SCHEMA = NodeRule("cast_to_schema", "cast the inputs of {} to dtypes that ONNX allows")
_IN_WIDER_INTEGERS = NodeRule(
    "in_wider_integers", "compute {} in int32", ("Equal",), ("BOOL", "INT8", "UINT8", "INT16", "UINT16")
)
FOLD_IN_TVM = NodeRule(
    "fold_in_tvm",
    "write the arithmetic on shapes so that TVM can fold it",
    ("Shape", "Concat", "Slice", "ConstantOfShape", "Not", "Floor", "Ceil", "ReduceProd"),
)


def fitting(finding: Finding, dtypes: Mapping[str, Sequence[str]]) -> list[Use]:
    """Return the uses of rules that may mend a graph whose operators take these dtypes."""

    def takes(rule: NodeRule, operator: str) -> bool:
        return not set(rule.dtypes).isdisjoint(dtypes.get(operator, ()))

    named = finding.operators
    if finding.kind is Kind.INVALID_GRAPH and isinstance(finding, RuntimeFailure):
        return [(_CAST_TO_SCHEMA, operator) for operator in dtypes if operator in named or operator in finding.checker]
    uses = [(rule, operator) for rule in _FOR_KERNELS for operator in rule.operators if takes(rule, operator)]
    if finding.stage is Stage.COMPARE:
        return uses
    # TVM names no node when LLVM refuses its code, as it does for Equal on booleans.
    short = [operator for operator in named or _IN_WIDER_INTEGERS.operators if takes(_IN_WIDER_INTEGERS, operator)]
    uses = [(rule, operator) for rule, operator in uses if operator in named and rule.dtypes != _FLOATS]
    return uses + [(_IN_WIDER_INTEGERS, operator) for operator in short]
