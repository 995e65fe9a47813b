"""Pages for what a language model predicts and writes."""

import math
from typing import Any

import numpy as np

from glassnet.explanations.fitted import Checkpoint, FittedLanguageModel
from glassnet.explanations.stages import Stages
from glassnet.language.generation import Generation, Samples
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
from glassnet.render.pages.training import learning_curves

MOST_TOKENS = 24


@page.register
def _(stages: Stages) -> Page:
    places = range(len(stages.tokens))[max(0, stages.position + 4 - MOST_TOKENS) :][:MOST_TOKENS]
    rows: Rows = [[str(i), shown(stages.tokens[i].text), str(stages.tokens[i].id)] for i in places]
    blocks: list[Block] = [
        Text(
            f"{stages.model} reads: {stages.text if len(stages.text) < 400 else '…' + stages.text[-400:]}"
        ),
        *notes(stages.notes),
        Heading("1. Tokens"),
        Text(
            f"The model never sees text, only these {len(stages.tokens):,} numbers. A · marks a space."
        ),
        Table([">place", "token", ">id"], rows),
    ]
    if longest := sorted(stages.merges, key=len, reverse=True)[:4]:
        lines = [
            "  →  ".join(" ".join(map(shown, pieces)) for pieces in stages.merges[token])
            for token in longest
        ]
        blocks += [
            Text("Each token was built from single bytes, by merges learnt from text:"),
            Code("\n".join(lines)),
        ]
    blocks += [
        Heading("2. Embeddings"),
        Text(
            f"Each id picks one row of a table: {stages.width:,} numbers, the same in any sentence."
        ),
        Table(
            ["token", "its vector"],
            [[shown(stages.tokens[i].text), vector(stages.embeddings[i])] for i in places],
        ),
        _embeddings(stages, places),
    ]
    return Page("From text to the next token", [*blocks, *_blocks(stages), *_next_token(stages)])


def _embeddings(stages: Stages, places: range) -> Figure:
    def draw(figure: Any) -> None:
        axes = figure.subplots()
        figure.colorbar(
            figures.signed(axes, stages.embeddings[list(places)], aspect="auto"), ax=axes
        )
        axes.set_yticks(range(len(places)), [shown(stages.tokens[i].text) for i in places])

    title = f"The first {stages.embeddings.shape[1]} numbers of each token's embedding"
    return Figure(title, draw, (8, 0.8 + 0.22 * len(places)))


def _blocks(stages: Stages) -> list[Block]:
    answer = shown(stages.next[0].text)
    source = shown(stages.tokens[stages.position].text)
    rows: Rows = [
        [
            str(guess.block),
            *(f"{shown(top.text)} {top.probability:.0%}" for top in guess.top),
            *[""] * (3 - len(guess.top)),
            f"{guess.final_answer_probability:.1%}",
            Bar(guess.final_answer_probability),
        ]
        for guess in stages.blocks
    ]

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.plot([100 * guess.final_answer_probability for guess in stages.blocks], marker="o")
        axes.set(xlabel="after block", ylabel=f"P({answer}), %", ylim=(0, None))
        axes.locator_params(axis="x", integer=True)

    return [
        Heading("3. Blocks"),
        Text(
            f"In each block, attention brings in other tokens and a feed-forward network works on the result. "
            f"If the model stopped early, the vector at “{source}” would predict:"
        ),
        Table([">after block", "first", "second", "third", f">P({answer})", ""], rows),
        Figure("The final answer's probability, read off after each block", draw, (8, 2.2)),
    ]


def _next_token(stages: Stages) -> list[Block]:
    t, top = stages.temperature, stages.next
    rows: Rows = [
        [
            shown(x.text),
            number(x.score, 3),
            number(x.score / t, 3) if t else "",
            number(x.probability),
            Bar(x.probability / top[0].probability),
        ]
        for x in top
    ]
    if stages.vocabulary > len(top):
        rows.append(
            [
                f"{stages.vocabulary - len(top):,} others",
                "",
                "",
                number(max(0, 1 - sum(x.probability for x in top))),
                "",
            ]
        )

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        figures.signed_bars(axes, [100 * x.probability for x in top], [shown(x.text) for x in top])
        axes.set_xlabel("probability, %")

    rule = (
        f"Dividing by the temperature T = {t:g} and taking the softmax makes them probabilities."
        if t
        else "At temperature 0 the best one is certain."
    )
    return [
        Heading("4. The hidden word" if stages.fills_gap else "4. The next token"),
        Text(
            f"The unembedding turns that vector into a score for each of {stages.vocabulary:,} tokens. {rule}"
        ),
        Table(["token", ">score", ">score / T", ">probability", ""], rows, [0]),
        Figure("The likeliest tokens", draw, (8, 2.6)),
    ]


def afterword(result: Generation) -> list[Block]:
    """All that is said about a generation besides its text."""
    rows: Rows = [
        [
            shown(x.text),
            f"{x.probability:.1%}",
            Bar(x.probability),
            ", ".join(f"{shown(r.text)} {r.probability:.1%}" for r in x.rivals),
        ]
        for x in result.choices
    ]
    count = len(result.ids)
    speed = (
        f", {(count - 1) / result.decode_seconds:,.0f} a second" if result.decode_seconds else ""
    )
    summary = f"{count:,} tokens{speed}; temperature {result.temperature:g}, seed {result.seed}; stopped by {result.stopped_by}."
    table = [Table(["chosen", ">probability", "", "the likeliest"], rows)] if rows else []
    return [*table, *notes(result.notes), Text(summary, "quiet")]


@page.register
def _(result: Generation) -> Page:
    return Page("", [Text(result.prompt, "quiet"), Code(result.text), *afterword(result)])


@page.register
def _(result: Samples) -> Page:
    temperatures = list(dict.fromkeys(sample.temperature for sample in result.samples))
    columns = [[x.text.strip() for x in result.samples if x.temperature == t] for t in temperatures]
    rows = [
        [column[i] + "\n" if i < len(column) else "" for column in columns]
        for i in range(len(columns[0]))
    ]
    said = dict.fromkeys(note for sample in result.samples for note in sample.notes)
    seed = Text(f"Seeds count up from {result.samples[0].seed}, row by row.", "quiet")
    return Page(
        "",
        [
            Text(result.prompt + " …", "strong"),
            Table([f"T = {t:g}" for t in temperatures], rows),
            *notes(list(said)),
            seed,
        ],
    )


def describe_run(s: dict[str, Any]) -> list[Block]:
    rows = [
        [
            "Text",
            f"{s['text']}: {s['tokens']:,} tokens of {s['vocabulary']:,} kinds; the last {s['validation_tokens']:,} validate",
        ],
        [
            "Model",
            f"{s['family']}: {s['blocks']} blocks of {s['heads']} heads, width {s['width']}, {s['parameters']:,} parameters",
        ],
        [
            "Recipe",
            f"{s['steps']:,} steps of {s['batch']} × {s['context']} tokens, {s['optimizer']} at rate {s['rate']:g}, seed {s['seed']}",
        ],
        ["Loss", f"guessing blindly would score {math.log(s['vocabulary']):.2f}; lower is better"],
    ]
    if s["steps_done"]:
        rows.append(["Resuming", f"from step {s['steps_done']:,}"])
    elif s["found_no_checkpoint"]:
        rows.append(["Resuming", "there is no checkpoint in that folder, so this is a new run"])
    return [Table(["", ""], rows)]


def describe_check(check: Checkpoint) -> list[Block]:
    validation = (
        "" if check.validation_loss is None else f", validation {check.validation_loss:.3f}"
    )
    return [
        Text(f"Step {check.step:,}: loss {check.loss:.3f}{validation}", "strong"),
        Code(" ".join(check.sample.split())),
    ]


def describe_ending(result: FittedLanguageModel) -> list[Block]:
    losses = result.history.validation_cost
    if not result.finished:
        return [Text("Stopped early. The work so far is kept.", "strong")]
    loss = f"Validation loss {losses[-1]:.3f}" if losses else "Finished"
    blocks: list[Block] = [
        Text(f"{loss}, after {result.train_seconds:.1f} s of training.", "strong")
    ]
    alike = losses[:-1]  # the last check reads more text than the others
    if alike and alike[-1] > min(alike) + 0.1:
        best = result.history.steps[int(np.argmin(alike))]
        blocks.append(
            Text(
                f"It was lower at step {best:,}. Since then the model has been learning the text by heart: use more text or fewer steps."
            )
        )
    return blocks


@page.register
def _(result: FittedLanguageModel) -> Page:
    blocks = [
        *describe_run(result.settings),
        *describe_ending(result),
        learning_curves(result.history, by_step=True),
    ]
    blocks += [block for check in result.checks for block in describe_check(check)]
    return Page(f"A language model trained on {result.settings['text']}", blocks)
