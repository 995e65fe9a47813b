"""Pages for worked solutions, problems, worksheets and checked code."""

from typing import Any

from glassnet.exercises.code_check import Checked
from glassnet.exercises.problem import Part, Pick, Problem
from glassnet.exercises.sheets import Key, Sheets, Variant
from glassnet.explanations.worked.lines import listed, short, sub
from glassnet.explanations.worked.network import WorkedNetwork
from glassnet.explanations.worked.neuron import WorkedNeuron
from glassnet.explanations.worked.softmax import WorkedAttention, WorkedTemperature
from glassnet.render.blocks import (
    Bar,
    Block,
    Code,
    Heading,
    Matrices,
    NewPage,
    Page,
    Rows,
    Table,
    Text,
    Working,
)
from glassnet.render.pages.layout import page

ROUNDING = "Keep at least two decimals at each step."


def _brackets(activations: list[str]) -> list[Block]:
    if {"relu", "step"}.isdisjoint(activations):
        return []
    return [Text("[z > 0] is 1 if z is above 0, and otherwise 0.", "quiet")]


@page.register
def _(x: WorkedNeuron) -> Page:
    if x.new_cost == x.cost:
        outcome = "Nothing moved, so the cost stays as it was."
    elif x.new_cost < x.cost:
        outcome = f"The cost fell from {short(x.cost)} to {short(x.new_cost)}."
    else:
        outcome = f"The cost rose from {short(x.cost)} to {short(x.new_cost)}: the step overshot. Try a lower rate."
    return Page(
        "One neuron learns",
        [
            Text(
                f"Weights w = {listed(x.weights)}, bias b = {short(x.bias)}, inputs x = {listed(x.inputs)}, target y = {short(x.target)}, activation {x.activation}."
            ),
            *_brackets([x.activation]),
            Heading("1. Forward, and the cost"),
            Working(x.forward),
            Heading("2. The chain rule"),
            Working(x.backward),
            Heading("3. Which way to move"),
            Table(
                ["parameter", "move", "because"],
                [[m.parameter, m.direction, m.reason] for m in x.moves],
            ),
            Heading(f"4. One step, at the rate η = {short(x.rate)}"),
            Working(x.step),
            Text(outcome, "strong"),
        ],
    )


@page.register
def _(x: WorkedNetwork) -> Page:
    def in_matrices(examples: slice, letters: str) -> list[Block]:
        sources = [x.inputs, x.a[0]]
        return [
            Matrices(
                [
                    f"{letter} = φ(",
                    x.weights[k],
                    sources[k][examples].T,
                    "+",
                    x.biases[k][:, None],
                    ") = φ",
                    x.z[k][examples].T,
                    "=",
                    x.a[k][examples].T,
                ]
            )
            for k, letter in enumerate(letters)
        ]

    blocks: list[Block] = [
        Text(
            f"h = φ(W⁽¹⁾x + b⁽¹⁾) with {x.activations[0]}, then y = φ(W⁽²⁾h + b⁽²⁾) with {x.activations[1]}. In glassnet these are layers.0 and layers.1."
        ),
        Matrices(
            [
                "W⁽¹⁾ =",
                x.weights[0],
                "b⁽¹⁾ =",
                x.biases[0][:, None],
                "W⁽²⁾ =",
                x.weights[1],
                "b⁽²⁾ =",
                x.biases[1][:, None],
            ]
        ),
        Text(f"Input x = {listed(x.inputs[0])}, target t = {listed(x.target)}."),
        *_brackets(x.activations),
        Heading("1. Term by term"),
        Working([*x.forward[0], *x.forward[1]]),
        Heading("2. The same in matrix form"),
        *in_matrices(slice(1), "hy"),
    ]
    if len(x.inputs) > 1:
        said = "Each column is one example. The same bias is added to every column."
        blocks += [
            Heading(f"A batch of {len(x.inputs)} inputs"),
            Text(said),
            *in_matrices(slice(None), "HY"),
        ]
    gradients = x.gradients["weights"]
    blocks += [
        Heading("3. The cost, and backwards"),
        Working(x.backward),
        Matrices(["∂C/∂W⁽¹⁾ =", gradients[0], "∂C/∂W⁽²⁾ =", gradients[1]]),
    ]
    return Page("Two layers", blocks)


@page.register
def _(x: WorkedAttention) -> Page:
    scale = (
        "Scores are divided by the root of the width, as in real models."
        if x.scaled
        else "Scores are plain dot products here. Real models also divide by the root of the width."
    )
    givens = [
        [str(i + 1), word, listed(k), listed(v)]
        for i, (word, k, v) in enumerate(zip(x.words, x.keys, x.values, strict=True))
    ]
    shares: Rows = [[word, f"{w:.3f}", Bar(w)] for word, w in zip(x.words, x.weights, strict=True)]
    blocks: list[Block] = [
        Text(f"The query is q = {listed(x.queries[0])}."),
        Table([">i", "word", "key k", "value v"], givens),
        Heading("1. Scores"),
        Text(scale, "quiet"),
        Working(x.steps[0]),
        Heading("2. Softmax"),
        Working(x.steps[1]),
        Table(["word", ">weight", ""], shares),
        Heading("3. The weighted sum of the values"),
        Working(x.steps[2]),
    ]
    if len(x.queries) > 1:
        blocks += [
            Heading("All queries at once, one in each row"),
            Matrices(["Q =", x.queries]),
            Matrices([x.pattern, x.values, "=", x.outputs]),
        ]
    return Page("Attention", blocks)


@page.register
def _(x: WorkedTemperature) -> Page:
    blocks: list[Block] = [
        Table(
            ["word", ">score"],
            [[word, f"s{sub(i)} = {short(s)}"] for i, (word, s) in enumerate(x.scores.items())],
        )
    ]
    for at in x.temperatures:
        rows: Rows = [
            [word, f"{p:.4f}", Bar(p), (f"{at.counts[word]:,}" if x.draws else "")]
            for word, p in at.probabilities.items()
        ]
        blocks.append(
            Heading(
                f"T = {short(at.temperature)}"
                + (": divide, exponentiate, sum, normalise" if at.lines else "")
            )
        )
        if at.lines:
            blocks.append(Working(at.lines))
        blocks.append(
            Table(["word", ">probability", "", (f">in {x.draws:,} draws" if x.draws else "")], rows)
        )
    limits = [[word, *(f"{limit[word]:.4f}" for limit in x.limits)] for word in x.scores]
    moral = (
        "The ranking is the same at every temperature. Outputs differ because each word is drawn at random. "
        "Choose a low T for accuracy and a high one for variety."
    )
    return Page(
        "Temperature",
        [*blocks, Heading("The limits"), Table(["word", ">T → 0", ">T → ∞"], limits), Text(moral)],
    )


def question(problem: Problem) -> list[Block]:
    rows = [
        [f"{part.name} =", "", str(part.points)]
        if isinstance(part, Part)
        else [part.name, "   or   ".join(part.options), str(part.points)]
        for part in problem.parts
    ]
    return [*map(Text, problem.statement), Table(["", "", ">points"], rows, ruled=True)]


def shown_command(words: list[str]) -> str:
    """Double quotes work in every shell, and our own sentences hold nothing that needs more."""
    return "glassnet " + " ".join(f'"{word}"' if " " in word else word for word in words)


def solution(problem: Problem) -> list[Block]:
    picks = [part for part in problem.parts if isinstance(part, Pick)]
    blocks: list[Block] = [
        x
        for p in picks
        for x in (
            Text(f"{p.name} {p.value.capitalize()}. {p.reason}"),
            Code(shown_command(p.command)),
        )
    ]
    lines = [line for part in problem.parts if isinstance(part, Part) for line in part.working]
    return blocks or [Working(lines)]


@page.register
def _(problem: Problem) -> Page:
    return Page(problem.title, question(problem))


def _each_variant(sheets: Sheets, subject: str, lay_out: Any) -> list[Block]:
    def one(variant: Variant) -> list[Block]:
        name = variant.student or ("" if subject else "_" * 30)
        total = sum(problem.points for problem in variant.problems)
        blocks: list[Block] = [
            NewPage(),
            Heading(f"{sheets.title}{subject}, variant {variant.number}"),
        ]
        if name:
            blocks.append(Text(f"Name: {name}"))
        blocks.append(Text(f"{total} points. {ROUNDING}"))
        for number, problem in enumerate(variant.problems, 1):
            blocks += [
                Heading(f"{number}. {problem.title} ({problem.points} points)"),
                *lay_out(problem),
            ]
        return blocks

    return [block for variant in sheets.variants for block in one(variant)][1:]


@page.register
def _(sheets: Sheets) -> Page:
    return Page("", _each_variant(sheets, "", question))


@page.register
def _(key: Key) -> Page:
    def marking(problem: Problem) -> list[Block]:
        rows = []
        for part in problem.parts:
            if isinstance(part, Part):
                rows += [[line.name, line.right_side, "", ""] for line in part.working]
                rows[-1][2:] = [f"±{part.tolerance:g}", str(part.points)]
        return [Table(["", "working", ">accept", ">points"], rows)] if rows else solution(problem)

    secret = Text(
        f"For the teacher only. The seed {key.sheets.seed} makes these sheets again.", "strong"
    )
    return Page("", [secret, *_each_variant(key.sheets, ": key", marking)])


@page.register
def _(result: Checked) -> Page:
    return Page(
        "",
        [
            Text(("✓ " if result else "Not yet. ") + result.advice, "strong"),
            *([Code(result.evidence)] if result.evidence else []),
        ],
    )
