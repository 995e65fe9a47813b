"""Pages for a training run and for an evaluation."""

from typing import Any

import numpy as np

from glassnet.explanations.evaluation import Evaluation, as_image
from glassnet.explanations.fitted import Fitted
from glassnet.render import figures
from glassnet.render.blocks import (
    NEGATIVE,
    NEUTRAL,
    POSITIVE,
    Block,
    Figure,
    Heading,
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
from glassnet.training.history import History

MOST_WEIGHT_IMAGES = 64
MOST_CLASSES_DRAWN = 40


@page.register
def _(history: History) -> Page:
    columns = {">cost": history.cost, ">validation cost": history.validation_cost}
    columns |= {
        ">validation accuracy": history.validation_accuracy,
        ">validation R²": history.validation_r2,
    }
    columns = {title: values for title, values in columns.items() if values}
    epochs = np.unique(
        np.linspace(0, len(history.cost) - 1, min(6, len(history.cost))).round()
    ).astype(int)
    rows = [
        [
            str(i + 1),
            *(f"{v[i]:.2%}" if "accuracy" in t else number(v[i]) for t, v in columns.items()),
        ]
        for i in epochs
    ]
    blocks: list[Block] = (
        [Table([">epoch", *columns], rows), learning_curves(history)] if rows else []
    )
    if history.interrupted:
        blocks.append(Text("Stopped early. The model keeps what it had learnt by then.", "strong"))
    return Page("", blocks)


def learning_curves(history: History, by_step: bool = False) -> Figure:
    scores = [100 * share for share in history.validation_accuracy] or history.validation_r2
    times = history.steps if by_step else range(1, len(history.cost) + 1)

    def draw(figure: Any) -> None:
        panels = figure.subplots(1, 1 + bool(scores), squeeze=False)[0]
        dots = "." if len(times) < 40 else ""
        panels[0].plot(times, history.cost, marker=dots, label="training")
        if history.validation_cost:
            panels[0].plot(
                times, history.validation_cost, marker=dots, linestyle="--", label="validation"
            )
        panels[0].set_ylabel("cost")
        panels[0].legend()
        if scores:
            panels[1].plot(times, scores, marker=dots, color=NEGATIVE, linestyle="--")
            panels[1].set_ylabel("validation " + ("R²" if history.validation_r2 else "accuracy, %"))
        for axes in panels:
            axes.set_xlabel("step" if by_step else "epoch")
            axes.locator_params(axis="x", integer=True)

    return Figure("Learning curves", draw, (8, 2.8))


@page.register
def _(result: Evaluation) -> Page:
    if result.accuracy is None:
        summary = (
            f"Test R²: {result.r2:.3f} on {result.examples:,} examples (1 is perfect, 0 is no better than "
            f"the mean). A typical answer is off by {result.mean_error:.4g}."
        )
        return Page("", [*notes(result.notes), Text(summary, "strong"), _scatter(result)])
    right = round(result.accuracy * result.examples)
    blocks: list[Block] = [
        Text(f"Test accuracy: {result.accuracy:.2%} ({right:,} of {result.examples:,})", "strong")
    ]
    if pairs := result.confusions[:5]:
        rows: Rows = [
            [f"{pair.actual} taken for {pair.predicted}", str(pair.count), bar]
            for pair, bar in zip(pairs, bars([pair.count for pair in pairs]), strict=True)
        ]
        blocks.append(Table(["most confused", ">times", ""], rows))
    if len(result.classes) <= MOST_CLASSES_DRAWN:
        blocks.append(_confusion_matrix(result))
    if images := [mistake.image for mistake in result.mistakes if mistake.image is not None]:
        captions = [f"#{m.index}: {m.actual[:8]} → {m.predicted[:8]}" for m in result.mistakes]
        title = "The worst mistakes, most confident first (test example: right answer → its answer)"
        blocks.append(figures.gallery(title, images, captions, is_signed=False))
    return Page("", notes(result.notes) + blocks)


def _scatter(result: Evaluation) -> Figure:
    def draw(figure: Any) -> None:
        axes = figure.subplots()
        pairs = np.asarray(result.actual_and_predicted)
        axes.axline((pairs.mean(), pairs.mean()), slope=1, color=NEUTRAL, linewidth=1)
        axes.scatter(*pairs.T, s=10, alpha=0.6, color=POSITIVE, linewidths=0)
        axes.set(xlabel="actual", ylabel="predicted")

    return Figure("Predicted against actual: perfect answers lie on the line", draw, (5, 4))


def _confusion_matrix(result: Evaluation) -> Figure:
    matrix = np.asarray(result.matrix)
    names = [harmless(name[:16]) for name in result.classes]

    def draw(figure: Any) -> None:
        axes, right = figure.subplots(), np.eye(len(names), dtype=bool)
        # Mistakes get a scale of their own, or the diagonal would drown them.
        shades = np.where(
            right, 0.5 * matrix / matrix.max(), -matrix / max(5, matrix[~right].max())
        )
        figures.signed(axes, shades, 1.2)
        for (row, column), count in np.ndenumerate(matrix):
            if count and len(names) <= 20:
                axes.text(column, row, str(count), ha="center", va="center", size=8)
        axes.set_xticks(range(len(names)), names, rotation=90 if max(map(len, names)) > 3 else 0)
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="the network's answer", ylabel="the right answer")

    side = min(8, 2.4 + 0.26 * len(names))
    return Figure("Confusion matrix", draw, (side, side))


def describe_settings(settings: dict[str, Any]) -> list[Block]:
    """What is about to be trained, and how."""
    s = settings
    sizes = "-".join(map(str, s["sizes"]))
    curves = s["activations"]
    curves = f"{curves[0]}, then {curves[-1]}" if len(set(curves)) > 1 else curves[0]
    extras = [
        f"{name.replace('_', ' ')} {s[name]:g}"
        for name in ("weight_decay", "dropout", "clip", "augment")
        if s[name]
    ]
    recipe = [
        f"{s['cost']} cost",
        f"{s['optimizer']} at rate {s['rate']:g} ({s['schedule']})",
        *extras,
    ]
    rows = [
        [
            "Data",
            f"{s['data']}: {s['training']:,} to learn from, {s['validation']:,} to validate, {s['test']:,} to test",
        ],
        ["Network", f"{sizes} ({curves}), {s['parameters']:,} parameters"],
        ["Recipe", ", ".join(recipe)],
        [
            "",
            f"{s['epochs']:,} epochs in batches of {s['batch']:,}, seed {s['seed']}, {s['engine']} engine",
        ],
    ]
    return [Table(["", ""], rows), *map(Text, s["notes"][:30])]


def describe_outcome(fitted: Fitted) -> list[Block]:
    blocks = [Heading("Learning"), *page(fitted.history).blocks]
    blocks.append(Text(f"Training took {sum(fitted.history.epoch_seconds):.2f} s.", "quiet"))
    if fitted.evaluation:
        blocks += [Heading("Result"), *page(fitted.evaluation).blocks]
    blocks += [Heading("Diagnosis"), *page(fitted.diagnosis).blocks]
    images = as_image(fitted.model.layers[0].weight[:MOST_WEIGHT_IMAGES], fitted.model.about)
    if images is not None:
        title = (
            "Each first-layer neuron's weights: ink on blue excites it, ink on orange holds it back"
        )
        blocks.append(
            figures.gallery(title, list(images), [f"neuron {i}" for i in range(len(images))], True)
        )
    return blocks


@page.register
def _(fitted: Fitted) -> Page:
    title = f"A network trained on {fitted.settings['data']}"
    return Page(title, [*describe_settings(fitted.settings), *describe_outcome(fitted)])
