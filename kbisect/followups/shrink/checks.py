"""Compares what a draft observed on the two sides, and writes the check that tells them apart."""

import ast
import builtins
import keyword
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

_ROUNDING = 1e-4  # of a value; less may differ between two machines
_MOST_LEEWAY = 0.6  # of the gap between the good and the bad value
_NO_NOUNS = ("np", "float", "str", "tuple", "list", "round", "int", "abs", "ravel", "lower")
Observed = Mapping[str, str]  # expressions, and the `repr` of each one's value


@dataclass(frozen=True)
class Check:
    """An expression, and what it gives without the bug and with it."""

    expression: str
    expected: object
    actual: object
    tolerance: float | None = None  # for a fraction; infinite if it only has to be finite

    def plain(self, has_numpy: bool, taken: Collection[str] = ()) -> str:
        """`taken` are the names that the script uses already."""
        name = (
            self.expression if self.expression.isidentifier() else noun_for(self.expression, taken)
        )
        if self.tolerance is None:
            holds = f"{name} == {self.expected!r}"
        elif math.isinf(self.tolerance):
            holds = f"{'np' if has_numpy else 'math'}.isfinite({name})"
        else:
            sign = "+" if float(str(self.expected)) < 0 else "-"
            holds = f"abs({name} {sign} {str(self.expected).lstrip('-')}) < {self.tolerance:g}"
        known = f" (good: {_brief(self.expected)}, bad: {_brief(self.actual)})"
        message = ast.JoinedStr(
            [
                ast.Constant(f"{name} is "),
                ast.FormattedValue(ast.Name(name, ast.Load()), -1, None),
                ast.Constant(known),
            ]
        )
        naming = "" if name == self.expression else f"{name} = {self.expression}\n"
        return f"{naming}assert {holds}, {ast.unparse(message)}"

    @property
    def in_a_test(self) -> str:
        if self.tolerance is None:
            return f"self.assertEqual({self.expression}, {self.expected!r})"
        if math.isinf(self.tolerance):
            return f"self.assertTrue(np.isfinite({self.expression}))"
        return f"self.assertAllClose({self.expression}, {self.expected!r}, atol={self.tolerance:g})"


def _brief(value: object) -> str:
    return re.sub(r"""[\\"'\n]""", "", str(value))[:60]


def noun_for(expression: str, taken: Collection[str]) -> str:
    """A name for its value: the last key, attribute or variable in it."""
    tree = ast.parse(expression, mode="eval")
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and not _only_converts(node):
            node.func = ast.Name("result")
            node.args = []
            node.keywords = []
    words = re.findall(r"[A-Za-z_]\w*", ast.unparse(tree))
    words = [word for word in words if word not in _NO_NOUNS]
    noun = words[-1] if words else "value"
    if noun == "mean":
        noun = f"mean_{words[-2]}" if words[1:] else noun
    if expression.startswith("len("):
        noun = "length"
    is_free = noun not in taken and not (keyword.iskeyword(noun) or hasattr(builtins, noun))
    return noun if is_free else f"{noun}_value"


def _only_converts(call: ast.Call) -> bool:
    name = ast.unparse(call.func).rpartition(".")[2]
    return name in (*_NO_NOUNS, "len", "mean", "count")


def telling_apart(
    goods: Sequence[Observed], bad: Observed, nan: bool, symptom: str = ""
) -> list[Check]:
    """Those that pass in all `goods`. With `nan`, only what stops being finite counts.

    What the words of the symptom name comes first, and then the larger difference.
    """
    checks = []
    for expression, literal in bad.items():
        if all(good.get(expression, literal) != literal for good in goods):
            values = [_value(good[expression]) for good in goods]
            check = _check(expression, values, _value(literal), nan)
            if check:
                checks.append(check)
    return sorted(checks, key=lambda check: (not _is_named(check, symptom), -_size(check)))


def _is_named(check: Check, symptom: str) -> bool:
    keys = re.findall(r"\['([^']+)'\]", check.expression)
    return any(re.search(rf"(?<!\w){re.escape(key)}(?!\w)", symptom) for key in keys)


def _size(check: Check) -> float:
    """A mean says more than one of its numbers, whose change may be larger by luck."""
    if not (isinstance(check.expected, float) and isinstance(check.actual, float)):
        return 2
    if not math.isfinite(check.actual):
        return 2
    gap = abs(check.actual - check.expected) / max(abs(check.actual), abs(check.expected))
    return min(gap, 1) / (4 if check.expression.startswith("np.ravel") else 1)


def _check(expression: str, goods: list[object], bad: object, nan: bool) -> Check | None:
    numbers = [good for good in goods if isinstance(good, float)]
    if len(numbers) == len(goods) and isinstance(bad, float | int):
        return _of_numbers(expression, numbers, float(bad), nan)
    if not nan:
        return Check(expression, goods[0], bad) if goods.count(goods[0]) == len(goods) else None
    for word in ("nan", "inf"):
        usual, now = (str(value).lower().count(word) for value in (goods[0], bad))
        if now > usual:
            return Check(f"str({expression}).lower().count({word!r})", usual, now)
    return None


def _of_numbers(expression: str, goods: list[float], bad: float, nan: bool) -> Check | None:
    good = goods[0]
    if not all(map(math.isfinite, goods)):
        return None
    if not math.isfinite(bad):
        return Check(expression, float(f"{good:.3g}"), bad, math.inf)
    gap = abs(bad - good)
    if nan or gap <= _ROUNDING * max(abs(good), 1e-3):
        return None
    spread = max(abs(other - good) for other in goods)
    tolerance = max(min(gap / 3, abs(good) / 2 or gap), 1.5 * spread)
    if tolerance > _MOST_LEEWAY * gap:
        return None
    digits = 1 - math.floor(math.log10(tolerance))
    return Check(expression, round(good, digits), round(bad, digits), float(f"{tolerance:.1g}"))


def _value(literal: str) -> object:
    return float(literal) if literal in ("nan", "inf", "-inf") else ast.literal_eval(literal)
