"""The playground: a small network on points in the plane.

It runs on the NumPy engine, which is fast enough here and never has to compile a new design.
"""

from collections import deque
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from glassnet.api.training import trainer
from glassnet.core.tensor import Tensor
from glassnet.core.trace import trace
from glassnet.data.dataset import Dataset
from glassnet.data.text import decoded
from glassnet.data.toys import toy_data
from glassnet.errors import GlassnetError, require_whole
from glassnet.explanations.decision import chain_rule
from glassnet.lab.actions.action import Index, Name, Number, Rate, Who, action, heat
from glassnet.models.network import Network
from glassnet.models.outputs import find_cost
from glassnet.training.metrics import accuracy

Hidden = Annotated[list[Annotated[int, Field(ge=1, le=8)]], Field(max_length=5)]
MAX_TABLE_BYTES, MAX_POINTS, MAX_CLASSES = 2_000_000, 600, 6
FRAMES_KEPT, STEPS_A_FRAME = 400, 20
FINE, COARSE = 48, 16  # cells across the decision picture, and across each neuron's


class Playground:
    def __init__(
        self,
        data: Dataset,
        hidden: list[int],
        activation: str,
        optimizer: str,
        rate: float,
        seed: int,
    ) -> None:
        assert data.classes and data.test
        self.train, self.test = (
            part.take(np.random.default_rng(0).permutation(len(part))[:MAX_POINTS])
            for part in (data.train, data.test)
        )
        self.data = data
        self.rate = rate
        outputs = len(data.classes) if len(data.classes) > 2 else 1
        self.net = Network(
            [2, *hidden, outputs],
            activation,
            output="sigmoid" if outputs == 1 else "softmax",
            seed=seed,
        )
        self.net.cost = "cross-entropy"
        settings: dict[str, Any] = {
            "optimizer": optimizer,
            "rate": rate,
            "schedule": "constant",
            "validation": 0,
            "seed": seed,
        }
        self.run = trainer(self.net, self.train[:], engine="numpy", steps=10**9, **settings)
        low, high = self.train.inputs.min(0), self.train.inputs.max(0)
        self.low = low - 0.12 * (high - low) - 1e-6
        self.high = high + 0.12 * (high - low) + 1e-6
        self.frames: deque[Any] = deque(maxlen=FRAMES_KEPT)
        self.shown = -1
        self.keep()

    def keep(self) -> None:
        """Going on from a rewound frame forgets the frames after it."""
        while len(self.frames) > self.shown + 1:
            self.frames.pop()
        cost = float(
            find_cost(self.net)(
                self.net(self.train.inputs), Tensor.of(np.asarray(self.train.targets))
            )
        )
        self.frames.append((self.run.snapshot(), cost))
        self.shown = len(self.frames) - 1

    def grid(self, cells: int) -> Any:
        x, y = (
            np.linspace(low, high, 2 * cells + 1)[1::2]
            for low, high in zip(self.low, self.high, strict=True)
        )
        return np.stack(np.meshgrid(x, y[::-1]), axis=-1)

    def frame(self) -> dict[str, Any]:
        seen = trace(self.net, self.grid(COARSE), record=["input", "layers.*.a"])
        answers = self.net(self.grid(FINE)).array
        columns = [seen["input"] - (self.low + self.high) / 2, *list(seen.values())[1:]]
        if answers.shape[-1] == 1:
            answers = np.concatenate([1 - answers, answers], axis=-1)
            columns[-1] = 2 * columns[-1] - 1
        return {
            "step": self.run.steps,
            "frame": self.shown,
            "costs": [[moment.position.steps, cost] for moment, cost in self.frames],
            "accuracy": accuracy(self.net(self.test.inputs).array, self.test.targets),
            "weights": [layer.weight for layer in self.net.layers],
            "neurons": [
                [heat(values) for values in np.moveaxis(column, -1, 0)] for column in columns
            ],
            "classes": heat(answers.argmax(-1), 127),
            "certainty": heat(answers.max(-1) - np.sort(answers)[..., -2], 1),
        }

    def example(self, number: int) -> Any:
        x, y = self.train[number % len(self.train)]
        return x, y, trace(self.net, x, lambda outputs: find_cost(self.net)(outputs, y))


@action("playground/upload", takes_file=True)
def upload(visitor: Who, file: bytes) -> Any:
    from glassnet.data.tables.reading import parse_table
    from glassnet.data.tables.values import as_numbers

    if len(file) > MAX_TABLE_BYTES:
        raise GlassnetError(
            f"The playground takes tables of up to {MAX_TABLE_BYTES / 1e6:g} MB. `glassnet train` takes larger ones."
        )
    table = parse_table(decoded(file, "The file"), "the file")
    numeric = [
        name for name in table.frame if as_numbers(table.frame[name], table.decimal) is not None
    ]
    groups = [name for name in table.frame if 2 <= table.frame[name].nunique() <= MAX_CLASSES]
    if len(numeric) < 2 or not groups:
        raise GlassnetError(
            f"The table needs two columns of numbers, and one with 2 to {MAX_CLASSES} classes."
        )
    visitor.work["table"] = table
    return {
        "numeric": sorted(numeric, key=groups.__contains__),
        "groups": sorted(groups, key=numeric.__contains__),
    }


def _own_data(visitor: Who, columns: tuple[str, str, str]) -> Dataset:
    from glassnet.data.tables.encoding import find_column
    from glassnet.data.tables.learning import learn_table
    from glassnet.data.tables.reading import Table

    table = visitor.get("table")
    if len({find_column(table, name) for name in columns}) < 3:
        raise GlassnetError("Choose three different columns.")
    frame = (
        table.frame[[find_column(table, name) for name in columns]]
        .dropna()
        .set_axis(["first", "second", "class"], axis=1)
    )
    data = learn_table(Table(frame, decimal=table.decimal), "the table", "class", "classify")
    if data.about["inputs"] != ["first", "second"] or len(data.about["classes"]) > MAX_CLASSES:
        raise GlassnetError(
            f"Choose two columns of measurements, and one with at most {MAX_CLASSES} classes."
        )
    return data


@action("playground/start", quick=True)
def start(
    visitor: Who,
    data: Literal["xor", "circles", "moons", "spirals"] | tuple[Name, Name, Name],
    hidden: Hidden,
    activation: Name,
    optimizer: Name,
    rate: Rate,
    seed: Index = 0,
) -> Any:
    visitor.work.pop("playground", None)  # if this one is refused, the old one must not go on
    examples = toy_data(data, points=300) if isinstance(data, str) else _own_data(visitor, data)
    visitor.work["playground"] = play = Playground(
        examples, hidden, activation, optimizer, rate, seed
    )
    places = (play.train.inputs - play.low) / (play.high - play.low)
    return play.frame() | {
        "points": places.round(3),
        "labels": play.train.targets,
        "names": examples.classes,
    }


@action("playground/advance")
def advance(
    visitor: Who, steps: Annotated[int, Field(ge=1, le=STEPS_A_FRAME)] = STEPS_A_FRAME
) -> Any:
    play = visitor.get("playground")
    play.run.run(steps)
    play.run.history.forget_all_but(1)
    play.keep()
    return play.frame()


@action("playground/rewind", quick=True)
def rewind(visitor: Who, frame: Index) -> Any:
    play = visitor.get("playground")
    play.shown = min(frame, len(play.frames) - 1)
    play.run.restore(play.frames[play.shown][0])
    play.run.history.forget_all_but(0)
    return play.frame()


def _place(play: Playground, layer: int, neuron: int, source: int) -> None:
    require_whole("The layer", layer, 0, len(play.net.layers) - 1)
    for what, number, count in zip(
        ("The neuron", "The input"),
        (neuron, source),
        play.net.layers[layer].weight.shape,
        strict=True,
    ):
        require_whole(what, number, 0, count - 1)


@action("playground/inspect", quick=True)
def inspect(visitor: Who, example: Index, weight: tuple[Index, Index, Index]) -> Any:
    """One example forward and backward, and the chain rule for one weight."""
    play = visitor.get("playground")
    _place(play, *weight)
    _, label, seen = play.example(example)
    names = ["input", *(f"layers.{i}.a" for i in range(len(play.net.layers)))]
    gradients = seen.gradients()
    return {
        "point": example % len(play.train),
        "label": label,
        "cost": seen["cost"],
        "values": [seen[name] for name in names],
        "by_z": [[], *(gradients[name[:-1] + "z"] for name in names[1:])],
        "by_weight": [gradients[name[:-1] + "weight"] for name in names[1:]],
        "rule": chain_rule(seen, play.net, *weight),
    }


@action("playground/learn", quick=True)
def learn(visitor: Who, example: Index) -> Any:
    """One step of plain gradient descent on one example."""
    play = visitor.get("playground")
    x, y, before = play.example(example)
    trainer(play.net, ([x], [y]), engine="numpy", optimizer="sgd", rate=play.rate, steps=1).run()
    play.run.position = replace(play.run.position, steps=play.run.steps + 1)
    play.keep()
    return play.frame() | {"before": before["cost"], "after": play.example(example)[2]["cost"]}


@action("playground/set", quick=True)
def set_weight(visitor: Who, weight: tuple[Index, Index, Index], value: Number) -> Any:
    play = visitor.get("playground")
    _place(play, *weight)
    play.net.layers[weight[0]].weight[weight[1:]] = value
    play.keep()
    return play.frame()
