"""Pages for attention."""

from collections import Counter
from typing import Any

import numpy as np

from glassnet.core.tape import Array
from glassnet.explanations.attention import Head, HeadSteps, Survey
from glassnet.explanations.versus import Versus
from glassnet.render import figures
from glassnet.render.blocks import (
    Bar,
    Block,
    Code,
    Figure,
    Heading,
    Page,
    Rows,
    Table,
    Text,
    notes,
    number,
    shown,
    vector,
)
from glassnet.render.pages.layout import page

MOST_TOKENS = 24


def _heaviest(weights: Array) -> list[int]:
    """All tokens of a short text, and those with the most weight in a long one, in text order."""
    return sorted(np.argsort(-weights, kind="stable")[:MOST_TOKENS].tolist())


def _cut(weights: Array) -> list[Block]:
    if len(weights) <= MOST_TOKENS:
        return []
    said = f"These are the {MOST_TOKENS} of {len(weights):,} tokens with the most weight."
    return [Text(said, "quiet")]


@page.register
def _(steps: HeadSteps) -> Page:
    word = shown(steps.tokens[steps.position])
    width = len(steps.query)
    places = _heaviest(steps.weights)
    scores: Rows = [
        [
            shown(steps.tokens[i]),
            vector(steps.keys[i], 3),
            number(steps.dot_products[i], 2),
            number(steps.scores[i], 2) if i < steps.visible else "masked",
            number(steps.weights[i]),
            Bar(steps.weights[i]),
        ]
        for i in places
    ]
    mix: Rows = [
        [
            shown(steps.tokens[i]),
            number(steps.weights[i]),
            vector(steps.values[i], 3),
            vector(steps.weights[i] * steps.values[i], 3),
        ]
        for i in places
        if i < steps.visible
    ]

    def draw(figure: Any) -> None:
        left, right = figure.subplots(1, 2)
        figures.signed_bars(
            left,
            [steps.scores[i] * (i < steps.visible) for i in places],
            [shown(steps.tokens[i]) for i in places],
        )
        figures.signed_bars(right, steps.weights[places])
        left.set_title("score")
        right.set(title="weight, after softmax", xlim=(0, 1))

    remarks = list(steps.notes)
    if steps.habit:
        remarks.append(
            f"Across this text the head mostly looks at: {steps.habit}. A large weight there need not be about meaning."
        )
    return Page(
        f"Attention from “{word}” in block {steps.block}, head {steps.head} of {steps.model}",
        [
            *notes(remarks),
            Text(
                f"Three learnt matrices, W_Q, W_K and W_V, turn each token's vector into a query, a key and a value of {width} numbers."
            ),
            Code(f"query of {word} = {vector(steps.query)}"),
            Heading("Steps 1 and 2: scores, then softmax"),
            Text(
                f"A score is query · key, divided by √{width} so that wide heads do not get extreme weights."
            ),
            Table(["token", "key", ">query · key", ">score", ">weight", ""], scores),
            *_cut(steps.weights),
            Figure("Scores and the weights they become", draw, (8, 1 + 0.24 * len(places))),
            Heading("Step 3: the weighted sum of the values"),
            Text("Every visible token contributes, not only the best one."),
            Table(
                ["token", ">weight", "× value", "= its part"],
                [*mix, ["sum", "", "", vector(steps.output, 3)]],
                [len(mix)],
            ),
        ],
    )


def _heads(heads: list[Head]) -> Table:
    rows: Rows = [
        [str(h.block), str(h.head), shown(h.token), f"{h.weight:.2f}", Bar(h.weight), h.habit or ""]
        for h in heads
    ]
    return Table([">block", ">head", "looks at", ">weight", "", "its habit"], rows)


@page.register
def _(survey: Survey) -> Page:
    word = shown(survey.tokens[survey.position])
    places = _heaviest(survey.weights)
    count = survey.by_head[..., 0].size
    habits = Counter(habit for heads in survey.habits for habit in heads if habit)
    means: Rows = [
        [
            shown(survey.tokens[i]),
            f"{survey.weights[i]:.3f}",
            Bar(survey.weights[i] / survey.weights.max()),
        ]
        for i in places
    ]

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        image = figures.signed(
            axes, survey.by_head[..., places].reshape(count, -1).T, 1, aspect="auto"
        )
        axes.set_yticks(range(len(places)), [shown(survey.tokens[i]) for i in places])
        heads = survey.by_head.shape[1]
        axes.set_xticks(np.arange(0, count, heads) - 0.5, survey.blocks, ha="left")
        axes.grid(axis="x", color="#d5d9de")
        axes.set_xlabel("block, with one column for each head")
        figure.colorbar(image, ax=axes).ax.set_ylim(0, 1)

    blocks: list[Block] = [
        *notes(survey.notes),
        Text(f"On average over {count} heads:"),
        Table(["token", ">weight", ""], means),
        *_cut(survey.weights),
        Figure(
            f"The weights that “{word}” gives each token, in every head",
            draw,
            (9, 1.2 + 0.26 * len(places)),
        ),
    ]
    if survey.picked:
        picked = f"These were picked, out of {count}, for giving most weight to another word. They are not typical."
        blocks += [Heading("Heads worth a look"), Text(picked), _heads(survey.picked)]
    if survey.typical:
        counted = ", ".join(f"{habit} {n}" for habit, n in habits.most_common())
        said = f"Many heads look at the same place whatever the word: {counted}. The clearest of each kind:"
        blocks += [Heading("Habits"), Text(said), _heads(survey.typical)]
    return Page(
        f"Attention from “{word}” in {survey.model}",
        [*blocks, Text("Give a block and a head to see its three steps.", "quiet")],
    )


@page.register
def _(result: Versus) -> Page:
    rows: Rows = [
        [
            str(m.block),
            str(m.head),
            f"{m.moved:.2f}",
            Bar(m.moved),
            f"{shown(m.loses)} (had {m.before:.2f})",
            f"{shown(m.gains)} (now {m.after:.2f})",
        ]
        for m in result.moves
    ]

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        image = figures.signed(axes, result.moved, aspect="auto")
        figure.colorbar(image, ax=axes).ax.set_ylim(bottom=0)
        axes.set(
            xticks=range(result.moved.shape[1]),
            yticks=range(len(result.moved)),
            xlabel="head",
            ylabel="block",
        )

    blocks: list[Block] = notes(result.notes)
    if rows:
        blocks += [
            Text(
                f"The heads whose attention moves most from the first text to the second, picked out of {result.moved.size}:"
            ),
            Table([">block", ">head", ">moved", "", "away from", "towards"], rows),
            Figure("The share of each head's attention that moves", draw, (7, 4)),
        ]
    else:
        blocks.append(Text("No head's attention moves.", "strong"))
    if result.between and rows:
        lists = [
            ", ".join(f"{block}.{head}" for block, head in heads) or "none"
            for heads in (result.flips, result.wrong_way)
        ]
        said = f"{len(result.flips)} of {result.moved.size} heads flip from {result.between[0]} to {result.between[1]}, and {len(result.wrong_way)} the other way."
        blocks += [
            Text(said, "strong"),
            Text(f"As block.head: {lists[0]}. The other way: {lists[1]}."),
        ]
    return Page(
        f"How attention from “{shown(result.tokens[result.position])}” moves in {result.model}",
        blocks,
    )
