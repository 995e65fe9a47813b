"""What a problem is, and how an answer to one of its parts is judged."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from glassnet.errors import GlassnetError, look_up
from glassnet.explanations.worked.lines import Line, short

Answers = Mapping[str, float]
Route = Callable[[Answers], float]  # how a person gets to a part from the earlier ones
EXACT = 0.0006  # the tolerance for an answer that needs no rounding
ROUNDED = 0.0051  # and the least for one that does

SLIPS = {
    "bias forgotten": "The bias is missing from the sum.",
    "sign flipped": "A sign is flipped.",
    "activation forgotten": "That is z itself: the activation has not been applied.",
    "half in the cost": "This course's cost has no ½, so its derivative keeps the factor 2.",
    "not squared": "The difference has not been squared.",
    "input forgotten": "The last factor is missing: the input that this weight multiplies.",
    "uphill": "That step goes uphill. Subtract the gradient.",
    "rows and columns": "That uses a column of the matrix. Each neuron's weights are a row.",
    "multiplied by T": "The scores are divided by T, not multiplied.",
    "not normalised": "That is the exponential itself. Divide it by the sum.",
    "no exponential": "Softmax exponentiates the scores before it divides by their sum.",
    "only the best": "Attention mixes all the values, not only the best one.",
}


@dataclass
class Part:
    """One number to find. Its `value` and its lines of working come from the worked solution."""

    name: str
    route: Route = field(repr=False)
    slips: dict[str, Route] = field(default_factory=dict, repr=False)
    points: int = 1
    value: float = 0.0
    tolerance: float = 0.0
    line: Line | None = None
    earlier_lines: list[Line] = field(default_factory=list)  # needed for it, but not asked for

    @property
    def working(self) -> list[Line]:
        return [*self.earlier_lines, self.line] if self.line else []


@dataclass
class Pick:
    """A part that is answered by choosing. `command` shows the answer on a real model."""

    name: str
    options: list[str]
    value: str
    reason: str
    command: list[str]
    points: int = 1


@dataclass
class Verdict:
    part: str
    answer: str
    outcome: str  # "right", "follows" (from an earlier slip), "slip" or "wrong"
    points: int
    out_of: int
    feedback: str
    slip: str | None = None


@dataclass
class Problem:
    kind: str
    title: str
    statement: list[str]
    parts: list[Part] | list[Pick]

    @property
    def points(self) -> int:
        return sum(part.points for part in self.parts)

    def check(self, answers: Mapping[str, str | float]) -> list[Verdict]:
        """Judge the answers that were given, by part name. A later part may build on an earlier one."""
        names = {unicodedata.normalize("NFKC", part.name): part.name for part in self.parts}
        answers = {  # u1 is how people type u₁
            look_up("part", unicodedata.normalize("NFKC", name), names): answer
            for name, answer in answers.items()
        }
        exact = {part.name: part.value for part in self.parts if isinstance(part, Part)}
        theirs = dict(exact)
        verdicts = []
        zero_was_wrong = False
        for part in [part for part in self.parts if part.name in answers]:
            text = str(answers[part.name])
            if isinstance(part, Pick):
                verdicts.append(_judge_pick(part, text))
                continue
            number = read_number(text) if text.strip() else None
            # Every product after a 0 is 0 too, which shows no understanding.
            may_follow = not (zero_was_wrong and number == 0)
            verdicts.append(_judge(part, text, number, [theirs, exact], may_follow))
            zero_was_wrong |= number == 0 and not verdicts[-1].points
            theirs[part.name] = part.value if number is None else number
        return verdicts


def _judge_pick(part: Pick, text: str) -> Verdict:
    chosen = read_choice(text, part.options)
    if chosen == part.value:
        return Verdict(part.name, text, "right", part.points, part.points, f"Right. {part.reason}")
    feedback = f"{'No' if chosen else 'Skipped'}: it is {part.value}. {part.reason}"
    return Verdict(part.name, text, "wrong", 0, part.points, feedback)


def _judge(
    part: Part, text: str, number: float | None, earlier: list[Answers], may_follow: bool
) -> Verdict:
    """`earlier` holds the student's answers so far, and then the right ones."""

    def near(route: Route, answers: Answers) -> bool:
        try:
            return number is not None and abs(number - route(answers)) <= part.tolerance
        except ArithmeticError:
            return False

    if near(lambda _: part.value, {}):
        return Verdict(part.name, text, "right", part.points, part.points, "Right.")
    if may_follow and near(part.route, earlier[0]):
        said = f"That follows from your earlier answers, so it counts. With the right ones it is {short(part.value)}."
        return Verdict(part.name, text, "follows", part.points, part.points, said)
    slips = [name for x in earlier for name, route in part.slips.items() if near(route, x)]
    slip = slips[0] if slips and may_follow else None
    opening = SLIPS[slip] if slip else "Skipped." if number is None else "No."
    working = "\n".join(f"{line.name} = {line.right_side}" for line in part.working)
    outcome = "slip" if slip else "wrong"
    return Verdict(part.name, text, outcome, 0, part.points, f"{opening} {working}", slip)


def follow(parts: list[Part], errors: Answers | None = None) -> dict[str, float]:
    """Every part by its pen-and-paper route, with these errors added on the way."""
    found: dict[str, float] = {}
    for part in parts:
        found[part.name] = part.route(found) + (errors.get(part.name, 0) if errors else 0)
    return found


def _drifts(parts: list[Part], exact: Answers) -> dict[str, float]:
    """How far each part can end up from its value, when any step is rounded to two decimals or more.

    Each rounding is followed through the later steps alone, and at worst their effects add up.
    """
    drifts = dict.fromkeys(exact, 0.0)
    for name, value in exact.items():
        error = 0.005 if drifts[name] > 1e-9 else abs(round(value, 2) - value)
        if error > 1e-9:
            for later, moved in follow(parts, {name: error}).items():
                drifts[later] += abs(moved - exact[later])
    return drifts


def set_tolerances(parts: list[Part]) -> bool:
    """Allow for rounding. False if that would let any slip pass as right."""
    exact = follow(parts)
    drifts = _drifts(parts, exact)
    fair = True
    for part in parts:
        value, drift = exact[part.name], drifts[part.name]
        part.tolerance = EXACT if drift < 1e-9 else round(max(ROUNDED, drift + EXACT), 4)
        gaps = [abs(slip(exact) - value) for slip in part.slips.values()]
        fair &= all(gap < 1e-9 or gap > part.tolerance + 2 * ROUNDED for gap in gaps)
        fair &= abs(value) < 1e-9 or abs(value) > 2 * part.tolerance  # or 0 would count as right
    return fair


def read_number(text: str) -> float:
    """As people type it: 0.5, 0,5, 50%, 1/2 or −.5, perhaps after "z =".

    >>> [read_number(x) for x in ("a = 0,65", "84 %", "−1/4")]
    [0.65, 0.84, -0.25]
    """
    bare = (
        unicodedata.normalize("NFKC", re.split("[=≈]", text)[-1])
        .strip()
        .lstrip("~")
        .translate(_TYPED)
    )
    found = re.fullmatch(rf"({_NUMBER})\s*(?:(%)|/\s*({_NUMBER}))?\.?", bare[:60])
    if not found or (found[3] and not float(found[3])):
        raise GlassnetError(f"{text[:40]!r} is not a number. Write it like 0.65, 0,65 or 65%.")
    return float(found[1]) / (100 if found[2] else float(found[3] or 1))


_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?"
_TYPED = str.maketrans({",": ".", "−": "-", "–": "-", "⁄": "/"})


def read_choice(text: str, options: list[str]) -> str | None:
    """An option by its name or the start of it. None for no answer."""
    word = re.sub(r"^the |\W+$", "", text.strip().casefold())
    word = {"yes": "true", "y": "true", "no": "false", "n": "false"}.get(word, word)
    found = [option for option in options if option.startswith(word)]
    if word and len(found) != 1:
        raise GlassnetError(f"Answer {' or '.join(options)}.")
    return found[0] if word else None
