"""Pages for similarities, likelihoods and sizes."""

from itertools import combinations
from typing import Any

from glassnet.explanations.embeddings import InContext, Neighbours
from glassnet.explanations.likelihood import Choices, Perplexity
from glassnet.explanations.size import Size
from glassnet.memory import in_bytes
from glassnet.render.blocks import Bar, Block, Figure, Page, Rows, Table, Text, notes, shown
from glassnet.render.pages.layout import page

LAPTOP_FLOPS = 2e11


@page.register
def _(result: Neighbours) -> Page:
    question = "".join(
        sign + word for sign, word in zip(["", " − ", " + "], result.words, strict=False)
    )
    rows: Rows = [
        [shown(x.text), f"{x.similarity:.3f}", Bar(x.similarity)] for x in result.neighbours
    ]
    blocks: list[Block] = [*notes(result.notes), Table(["token", ">cosine", ""], rows, [0])]
    if len(result.words) > 1:
        own = ", ".join(f"{shown(x.text)} {x.similarity:.3f}" for x in result.left_out)
        beaten = max(x.similarity for x in result.left_out) > result.neighbours[0].similarity
        blocks.append(
            Text(
                f"The words put in are left out: {own}."
                + (" The winner wins only because of that." if beaten else "")
            )
        )
    return Page(f"Nearest to “{question}” in {result.model}", blocks)


@page.register
def _(result: InContext) -> Page:
    count = len(result.texts)
    pairs = (
        list(combinations(range(count), 2))
        if count <= 3
        else [(0, other) for other in range(1, count)]
    )
    names = [f"{i + 1} and {j + 1}" for i, j in pairs]
    rows: Rows = [
        [stage, *(f"{matrix[pair]:.3f}" for pair in pairs), Bar(matrix[0, 1]) if count == 2 else ""]
        for stage, matrix in zip(result.stages, result.similarities, strict=True)
    ]

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        for (i, j), name in zip(pairs, names, strict=True):
            axes.plot(result.similarities[:, i, j], marker="o", label=f"texts {name}")
        axes.set_xticks(
            range(len(result.stages)), [stage.removeprefix("block ") for stage in result.stages]
        )
        axes.set(xlabel="after block", ylabel="cosine")
        axes.legend()

    return Page(
        f"The vector of “{result.word}” across texts, in {result.model}",
        [
            Table(["", ""], [[str(i), text] for i, text in enumerate(result.texts, 1)]),
            *notes(result.notes),
            Text(
                "A cosine of 1 means the same direction. The look-up ignores context; attention brings it in."
            ),
            Table(["after", *(f">texts {name}" for name in names), ""], rows),
            Figure("How alike the word's vectors are", draw),
        ],
    )


@page.register
def _(result: Choices) -> Page:
    rows: Rows = [
        [
            x.model,
            f"{x.parameters:,}",
            *(f"{p:.3f}" for p in x.probabilities.values()),
            max(x.probabilities, key=x.probabilities.__getitem__),
        ]
        for x in result.models
    ]
    scored = (
        "the words after the blank are, with each candidate in it"
        if result.scored == "rest"
        else "each candidate is"
    )
    columns = ["model", ">parameters", *(f">{name}" for name in result.probabilities), "chooses"]
    method = Text(
        f"The shares compare how likely {scored}. Likely is not the same as true.", "quiet"
    )
    return Page("", [Text(result.text, "strong"), Table(columns, rows), method])


@page.register
def _(result: Perplexity) -> Page:
    said = (
        f"{result.model} is as unsure of each token as if it chose among {result.perplexity:.0f} alike. That is a loss of "
        f"{result.loss:.4f}, over {result.tokens:,} tokens in windows of {result.window:,}."
    )
    return Page("", [Text(f"Perplexity: {result.perplexity:.2f}", "strong"), Text(said)])


def _duration(seconds: float) -> str:
    units = {"years": 31_557_600, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
    unit = next((unit for unit, length in units.items() if seconds >= 2 * length), "seconds")
    return f"{float(f'{seconds / units[unit]:.2g}'):,.10g} {unit}"


@page.register
def _(size: Size) -> Page:
    each = "token" if "blocks" in size.shape else "example"
    parts: Rows = [
        [name, f"{n:,}", f"{n / size.parameters:.1%}", Bar(n / size.parameters)]
        for name, n in size.parts.items()
    ]
    costs = [
        [
            "Memory to run",
            ", ".join(f"{in_bytes(n)} in {name}" for name, n in size.weight_bytes.items()),
        ]
    ]
    if size.cache_bytes:
        costs.append(
            ["", f"and {in_bytes(size.cache_bytes)} of keys and values for a full context"]
        )
    costs += [
        ["Memory to train", f"{in_bytes(size.training_bytes)} for weights, gradients and AdamW"],
        ["", f"and about {in_bytes(size.activation_bytes)} for each example in a batch"],
        ["Compute to run", f"{size.forward_flops:.3g} operations for each {each}"],
        [
            "Compute to train",
            f"{size.training_flops:.3g} operations for {size.training_examples:.3g} {each}s"
            + (" (20 for each parameter)" if each == "token" else ""),
        ],
        [
            "",
            f"which is {_duration(size.training_flops / LAPTOP_FLOPS)} on a laptop that does {LAPTOP_FLOPS:.0e} a second",
        ],
    ]
    return Page(
        f"{size.model}: {size.parameters:,} parameters",
        [
            Text(", ".join(f"{name} {n:,}" for name, n in size.shape.items())),
            Table(["part", ">parameters", ">share", ""], parts),
            Table(["", ""], costs),
        ],
    )
