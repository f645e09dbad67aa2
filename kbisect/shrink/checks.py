"""Compares what a draft observed on the two sides, and writes the check that tells them apart."""

import ast
import math
from collections.abc import Mapping
from dataclasses import dataclass

_ROUNDING = 1e-4  # of a value; less may differ between two machines


@dataclass(frozen=True)
class Check:
    """An expression, and what it gives where all is well."""

    expression: str
    expected: object
    tolerance: float | None = None  # for a fraction; infinite if it only has to be finite

    def plain(self, has_numpy: bool) -> str:
        if self.tolerance is None:
            return f"assert {self.expression} == {self.expected!r}, {self.expression}"
        if math.isinf(self.tolerance):
            return f"assert {'np' if has_numpy else 'math'}.isfinite({self.expression})"
        if not has_numpy:
            return f"assert abs({self.expression} - {self.expected!r}) < {self.tolerance:g}"
        return f"np.testing.assert_allclose({self._arguments})"

    @property
    def in_a_test(self) -> str:
        if self.tolerance is None:
            return f"self.assertEqual({self.expression}, {self.expected!r})"
        if math.isinf(self.tolerance):
            return f"self.assertTrue(np.isfinite({self.expression}))"
        return f"self.assertAllClose({self._arguments})"

    @property
    def _arguments(self) -> str:
        return f"{self.expression}, {self.expected!r}, atol={self.tolerance:g}"


def telling_apart(good: Mapping[str, str], bad: Mapping[str, str], nan: bool) -> list[Check]:
    """In the order in which they were observed. With `nan`, only what stops being finite counts."""
    checks = []
    for expression in (each for each in good if each in bad and good[each] != bad[each]):
        expected, actual = _value(good[expression]), _value(bad[expression])
        if not (isinstance(expected, float) and isinstance(actual, float | int)):
            if not nan:
                checks.append(Check(expression, expected))
                continue
            for word in ("nan", "inf"):
                if str(actual).lower().count(word) > (usual := str(expected).lower().count(word)):
                    checks.append(Check(f"str({expression}).lower().count({word!r})", usual))
        elif math.isfinite(expected) and not math.isfinite(actual):
            checks.append(Check(expression, expected, math.inf))
        elif not nan and (gap := abs(actual - expected)) > _ROUNDING * max(abs(expected), 1e-3):
            digits = 2 - math.floor(math.log10(gap))
            checks.append(Check(expression, round(expected, digits), float(f"{gap / 3:.1g}")))
    return checks


def _value(literal: str) -> object:
    return float(literal) if literal in ("nan", "inf", "-inf") else ast.literal_eval(literal)
