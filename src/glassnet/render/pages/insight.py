"""Pages for predictions, a diagnosis and an experiment."""

from itertools import chain, islice
from typing import Any

import numpy as np

from glassnet.explanations.diagnosis import Diagnosis
from glassnet.explanations.experiment import Comparison
from glassnet.explanations.prediction import Prediction, Predictions
from glassnet.render import figures
from glassnet.render.blocks import (
    NEGATIVE,
    NEUTRAL,
    POSITIVE,
    Bar,
    Block,
    Figure,
    Page,
    Rows,
    Table,
    Text,
    bars,
    harmless,
    notes,
    number,
)
from glassnet.render.pages.layout import page

MOST_ROWS, MOST_PICTURES = 200, 64


@page.register
def _(result: Predictions) -> Page:
    good = [answers for answers in result.sources if not answers.error]
    count = sum(len(answers.labels) for answers in good)
    first = islice(chain(*good), MOST_ROWS if count <= MOST_ROWS else 20)
    rows = [_answer_row(prediction, result.classes) for prediction in first]
    blocks: list[Block] = []
    if rows:
        sure = ">probability" if result.are_probabilities else ">activation"
        blocks.append(Table(["input", "answer", sure, "", "or else"][: len(rows[0])], rows))
    if len(rows) < count:
        said = f"These are the first {len(rows)} of {count:,}. Write them all to a CSV file with --out."
        blocks.append(Text(said, "quiet"))
    if pictures := [(x.seen, str(x.labels[0])) for x in good if x.seen is not None]:
        seen, captions = zip(*pictures[:MOST_PICTURES], strict=True)
        title = "What the network saw, and its answer"
        blocks.append(figures.gallery(title, seen, captions, is_signed=False))
    errors = [Text(f"{x.source}: {x.error}", "strong") for x in result.sources if x.error]
    return Page("", [*blocks, *notes(result.notes), *errors])


def _answer_row(x: Prediction, classes: list[str] | None) -> list[str | Bar]:
    if x.probabilities is None or not classes or x.probabilities.ndim > 1:
        values = np.ravel(x.label).tolist()  # type: ignore[arg-type]
        return [x.input, ", ".join(f"{v:.6g}" if isinstance(v, float) else str(v) for v in values)]
    chances = x.probabilities
    if len(chances) == 1:
        chances = np.append(1 - chances, chances)
    second, first = np.argsort(chances)[-2:]
    rival = f"{classes[second]} ({chances[second]:.0%})" if chances[second] >= 0.05 else ""
    return [x.input, str(x.label), f"{chances[first]:.1%}", Bar(float(chances[first])), rival]


@page.register
def _(result: Diagnosis) -> Page:
    sizes = [layer.gradient_size for layer in result.layers]
    rows: Rows = [
        [
            str(i) if x.name == f"layers.{i}" else f"{i} ({x.name})",
            x.activation,
            str(x.neurons),
            number(x.gradient_size),
            bar,
            f"{x.saturated:.0%}",
            str(x.dead),
        ]
        for i, (x, bar) in enumerate(zip(result.layers, bars(sizes), strict=True))
    ]
    unseen = (
        ""
        if result.unseen_score is None
        else f", and {result.unseen_score:.3f} on the test examples"
    )
    blocks: list[Block] = [
        Table(
            [">layer", "activation", ">neurons", ">gradient size", "", ">saturated", ">dead"], rows
        ),
        Text(
            f"Its {result.score_name} is {result.training_score:.3f} on training examples{unseen}."
        ),
        *(
            [Text(finding, "strong") for finding in result.findings]
            or [Text("Nothing looks wrong.")]
        ),
    ]
    if result.importance:
        shares = list(result.importance.items())[:10]
        blocks.append(
            Table(
                ["column", ">influence on answers", ""],
                [[name, f"{x:.0%}", Bar(x / (shares[0][1] or 1))] for name, x in shares],
            )
        )

    def draw(figure: Any) -> None:
        panels = figure.subplots(1, 1 + (result.importance_image is not None), squeeze=False)[0]
        panels[0].plot(np.maximum(sizes, 1e-30), marker="o")
        figures.logarithmic(panels[0].yaxis, sizes)
        panels[0].set(xlabel="layer", title="gradient size")
        panels[0].locator_params(axis="x", integer=True)
        if result.importance_image is not None:
            figures.signed(panels[1], result.importance_image)
            panels[1].set_title("the pixels that drive its answers")

    return Page("", [*blocks, Figure("Diagnosis", draw, (8, 2.6))])


@page.register
def _(result: Comparison) -> Page:
    scale, digits = (100, 2) if result.score_name == "accuracy" else (1, 3)
    pair = " ↔ ".join(result.pair or [])
    titles = [result.score_name + (", %" if scale == 100 else ""), f"{pair} mistakes"]
    rows = [
        [
            v.name,
            v.change,
            f"{scale * np.mean(v.scores):.{digits}f} ± {scale * np.std(v.scores, ddof=1):.{digits}f}",
            v.score_verdict,
        ]
        + (
            [f"{np.mean(v.pair_errors):.1f} ± {np.std(v.pair_errors, ddof=1):.1f}", v.pair_verdict]
            if pair
            else []
        )
        for v in result.variants
    ]

    def draw(figure: Any) -> None:
        colours = {"better": POSITIVE, "worse": NEGATIVE}
        for panel, axes in enumerate(
            figure.subplots(1, 1 + bool(pair), sharey=True, squeeze=False)[0]
        ):
            for row, v in enumerate(result.variants):
                values = np.array(v.pair_errors) if panel else scale * np.array(v.scores)
                colour = colours.get(v.pair_verdict if panel else v.score_verdict, NEUTRAL)
                axes.plot(
                    values, [row] * len(values), "o", color=colour, alpha=0.5, markeredgewidth=0
                )
                axes.plot(values.mean(), row, "|", color=colour, markersize=16, markeredgewidth=2)
                if not row:
                    axes.axvspan(values.min(), values.max(), color=NEUTRAL, alpha=0.15, linewidth=0)
            axes.set_yticks(range(len(rows)), [harmless(v.name) for v in result.variants])
            axes.set(xlabel=harmless(titles[panel]), ylim=(len(rows) - 0.5, -0.5))

    source = (
        ""
        if result.pair_was_given or not pair
        else f" The pair {pair} is the one that the baseline confuses most on examples kept aside from training."
    )
    noise = [
        v.name for v in result.variants[1:] if {v.score_verdict, v.pair_verdict} <= {"noise", ""}
    ]
    columns = ["remedy", "what changes", f">{titles[0]}", "", f">{titles[1]}", ""]
    blocks: list[Block] = [
        Text(f"Test results: the mean ± the standard deviation over {result.seeds} seeds.{source}"),
        Table(columns[: len(rows[0])], rows, [0]),
    ]
    if noise:
        said = f"No different from the baseline, beyond what seeds alone do: {', '.join(noise)}."
        blocks.append(Text(said))
    moral = "Only data and settings changed; nobody wrote a rule. “Noise” means that these seeds cannot tell, not that there is no effect."
    key = "One dot for each seed: blue is better than the baseline, orange worse, grey within noise"
    blocks += [Text(moral, "quiet"), Figure(key, draw, (8, 1 + 0.36 * len(rows)))]
    return Page(f"What helps on {result.data}?", blocks)
