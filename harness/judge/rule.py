"""Which rule each output is held to, where that is not the usual one."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from harness.judge.arrays import Array
from harness.results.metrics import Minimum

# The user's own rule. It is given the right outputs and the graph's, and says whether they agree.
OwnMetric = Callable[[Sequence[Array], Sequence[Array | None]], bool]


class Rule(Struct, frozen=True, kw_only=True):
    precision: str | None = None  # the narrower dtype that the graph computes in
    is_quantised: bool = False
    minimums: tuple[Minimum, ...] = ()
    own_metric: OwnMetric | None = None  # it covers all outputs
    by_output: tuple["Rule", ...] = ()  # where they differ. The fields above are then the loosest of theirs

    @classmethod
    def for_each(cls, rules: Sequence["Rule"], own_metric: OwnMetric | None = None) -> "Rule":
        precisions = {rule.precision for rule in rules}
        return cls(
            precision=next((dtype for dtype in ("float16", "bfloat16") if dtype in precisions), None),
            is_quantised=any(rule.is_quantised for rule in rules),
            minimums=tuple(dict.fromkeys(minimum for rule in rules for minimum in rule.minimums)),
            own_metric=own_metric,
            by_output=tuple(rules) if len(set(rules)) > 1 else (),
        )

    def of(self, output: int) -> "Rule":
        if not self.by_output:
            return self
        return self.by_output[output] if output < len(self.by_output) else USUAL

    @property
    def accepts_loss(self) -> bool:
        """Say whether some output is meant to differ by more than rounding."""
        return self.is_quantised or bool(self.minimums or self.own_metric)


USUAL = Rule()
