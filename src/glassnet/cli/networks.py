"""Commands for networks: train, evaluate, explain."""

from pathlib import Path
from typing import Annotated, Any

import typer

import glassnet as gn
from glassnet.cli import shared
from glassnet.cli.shared import AsJson, Engine, Overwrite, Reports, Seed, app, argument, option
from glassnet.errors import GlassnetError
from glassnet.files import check_writable

Model = Annotated[Path, argument("A file saved by `glassnet train`.", "MODEL")]


@app.command()
def train(
    data: Annotated[str, argument("mnist, xor, circles, moons or spirals.", "[DATA]")] = "mnist",
    preset: Annotated[
        str | None, option("lecture: sigmoid, quadratic cost, one example at a time.", "NAME")
    ] = None,
    hidden: Annotated[
        str | None, option("Neurons in each hidden layer, such as 16,16.", "SIZES")
    ] = None,
    activation: Annotated[
        str | None, option("sigmoid, tanh, relu, leaky-relu, gelu, silu, identity, step.", "NAME")
    ] = None,
    cost: Annotated[str | None, option("quadratic or cross-entropy.", "NAME")] = None,
    optimizer: Annotated[str | None, option("sgd, momentum or adam.", "NAME")] = None,
    rate: Annotated[float | None, option("The learning rate.", "X")] = None,
    schedule: Annotated[
        str | None, option("How the rate falls: constant, linear, cosine or plateau.", "NAME")
    ] = None,
    batch: Annotated[int | None, option("Examples for each step.", "N")] = None,
    epochs: Annotated[int | None, option("Passes over the training examples.", "N")] = None,
    dropout: Annotated[
        float | None, option("The share of hidden neurons silenced in each step.", "X")
    ] = None,
    weight_decay: Annotated[
        float | None, option("How strongly weights are pulled towards 0.", "X")
    ] = None,
    clip: Annotated[float | None, option("The greatest length of the gradient.", "X")] = None,
    validation: Annotated[
        float | None, option("The share of the examples kept aside to check on.", "X")
    ] = None,
    seed: Seed = 0,
    engine: Engine = None,
    out: Annotated[
        Path | None, option("Where to save the model. By default a new file here.", "FILE")
    ] = None,
    overwrite: Overwrite = False,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Train a network, test it and save it. With no DATA, the digit network."""
    from glassnet.render.pages import training

    out = check_writable(out) if out else None
    shared.refuse_to_overwrite(out, overwrite)
    wanted = out or check_writable(
        "digits.safetensors" if data == "mnist" else f"{Path(data).stem or 'model'}.safetensors"
    )
    fitted = gn.fit(
        data,
        preset,
        hidden=None if hidden is None else shared.whole_numbers("--hidden", hidden, "16,16"),
        activation=activation,
        cost=cost,
        optimizer=optimizer,
        rate=rate,
        schedule=schedule,
        batch=batch,
        epochs=epochs,
        dropout=dropout,
        weight_decay=weight_decay,
        clip=clip,
        validation=validation,
        seed=seed,
        engine=engine,
        announce=lambda settings: shared.say(
            *training.describe_settings(settings), to_stderr=as_json
        ),
    )
    path = wanted if out and overwrite else shared.free_name(wanted)
    gn.save(fitted.model, path)

    if as_json:
        shared.print_json(_summary(fitted) | {"model": str(path)})
    else:
        print()
        shared.say(*training.describe_outcome(fitted), *_next_steps(fitted, data, path))
    shared.save_reports(fitted, report)
    if fitted.history.interrupted:
        raise typer.Exit(shared.INTERRUPTED)


def _scores(result: Any, prefix: str = "") -> dict[str, Any]:
    score = "r2" if result.accuracy is None else "accuracy"
    return {prefix + score: getattr(result, score), "confusions": result.confusions}


def _summary(fitted: Any) -> dict[str, Any]:
    return {
        "parameters": fitted.settings["parameters"],
        **(_scores(fitted.evaluation, "test_") if fitted.evaluation else {}),
        "epoch_seconds": fitted.history.epoch_seconds,
        "settings": fitted.settings,
        "history": fitted.history,
    }


def _next_steps(fitted: Any, data: str, path: Path) -> list[Any]:
    from glassnet.render.blocks import Code, Heading, Text

    ideas = {"Follow a test example through the network:": ["explain", path, 0]}
    if fitted.evaluation and fitted.evaluation.mistakes:
        ideas["See its worst mistake:"] = ["explain", path, fitted.evaluation.mistakes[0].index]
    again = ["train"] if data == "mnist" else ["train", data]
    ideas["Try more neurons, and get a page of pictures:"] = [
        *again,
        "--hidden",
        "64,64",
        "--report",
        "report.html",
    ]
    blocks: list[Any] = [Heading("Next"), Text(f"The model is saved as {path}")]
    for idea, words in ideas.items():
        blocks += [Text(idea, "quiet"), Code(shared.command_line(*words))]
    return blocks


@app.command()
def evaluate(
    model: Model,
    data: Annotated[
        str | None, argument("By default, the built-in set that it was trained on.", "[DATA]")
    ] = None,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Test a saved network, and list what it confuses."""
    result = gn.evaluate(load_network(model), data)
    shared.answer(result, as_json, report, _scores(result) | {"examples": result.examples})


@app.command()
def explain(
    model: Model,
    example: Annotated[int, argument("The number of a test example.", "[INPUT]")] = 0,
    weight: Annotated[
        str | None, option("Whose chain rule to show, such as 0,3,400.", "LAYER,NEURON,INPUT")
    ] = None,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Follow one example layer by layer to the answer, and back as gradients."""
    place: Any = (
        None if weight is None else tuple(shared.whole_numbers("--weight", weight, "0,3,400"))
    )
    if place is not None and len(place) != 3:
        raise GlassnetError("--weight takes three numbers: the layer, the neuron and the input.")
    shared.answer(gn.explain(load_network(model), example, weight=place), as_json, report)


def load_network(path: Path) -> Any:
    if not path.is_file():
        raise GlassnetError(
            f"There is no model file {path}. `{shared.command_line('train')}` makes one."
        )
    return gn.load(path)
