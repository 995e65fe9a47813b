"""Commands for networks: train, evaluate and export."""

from pathlib import Path
from typing import Annotated, Any

import typer

import glassnet as gn
from glassnet.cli import shared
from glassnet.cli.shared import AsJson, Engine, Overwrite, Reports, Seed, app, argument, option
from glassnet.errors import GlassnetError
from glassnet.files import check_writable

Model = Annotated[Path, argument("A file saved by `glassnet train`.", "MODEL")]
Data = Annotated[
    str,
    argument(
        "mnist, xor, circles, moons, spirals, a table, or a folder of pictures or IDX files.",
        "[DATA]",
    ),
]
Preset = Annotated[
    str | None,
    option("lecture (sigmoid, one example at a time) or best (reads handwriting).", "NAME"),
]
Hidden = Annotated[str | None, option("Neurons in each hidden layer, such as 16,16.", "SIZES")]
Target = Annotated[
    str | None, option("The table's column to predict, by name or number.", "COLUMN")
]
Task = Annotated[str | None, option("classify or regress, if not as guessed.", "TASK")]
Ignore = Annotated[list[str] | None, option("A column to leave out. Repeatable.", "COLUMN")]
Header = Annotated[
    bool | None,
    option(
        "Whether a table's first row holds names, if that is unclear.", None, "--header/--no-header"
    ),
]
Decimal = Annotated[
    str | None, option("A table's decimal mark, if that is unclear: point or comma.", "MARK")
]
Raw = Annotated[
    bool, option("Only shrink pictures; do not prepare them as handwriting.", None, "--raw")
]


def hidden_sizes(text: str | None) -> list[int] | None:
    return None if text is None else shared.whole_numbers("--hidden", text, "16,16")


@app.command()
def train(
    data: Data = "mnist",
    target: Target = None,
    task: Task = None,
    ignore: Ignore = None,
    header: Header = None,
    decimal: Decimal = None,
    raw: Raw = False,
    preset: Preset = None,
    hidden: Hidden = None,
    activation: Annotated[
        str | None, option("Such as sigmoid, tanh, relu, silu or identity.", "NAME")
    ] = None,
    cost: Annotated[str | None, option("quadratic or cross-entropy.", "NAME")] = None,
    optimizer: Annotated[str | None, option("Such as sgd, momentum or adam.", "NAME")] = None,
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
    augment: Annotated[
        float | None, option("How strongly pictures are distorted; 1 suits handwriting.", "X")
    ] = None,
    clip: Annotated[float | None, option("The greatest length of the gradient.", "X")] = None,
    validation: Annotated[
        float | None, option("The share of the examples kept aside to check on.", "X")
    ] = None,
    seed: Seed = 0,
    engine: Engine = None,
    cluster: shared.Cluster = None,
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
    engine, leads = shared.join(cluster, engine)
    wanted = out or check_writable(
        "digits.safetensors" if data == "mnist" else f"{Path(data).stem or 'model'}.safetensors"
    )
    fitted = gn.fit(
        data,
        preset,
        target=target,
        task=task,
        ignore=ignore or None,
        header=header,
        decimal=decimal,
        raw=raw or None,
        augment=augment,
        hidden=hidden_sizes(hidden),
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
    if not leads:
        return
    path = wanted if out and overwrite else shared.claim(wanted)
    gn.save(fitted.model, path)

    if as_json:
        shared.print_json(_summary(fitted) | {"model": str(path)})
    else:
        reading = [] if header is None else ["--header" if header else "--no-header"]
        if decimal:
            reading += ["--decimal", decimal]
        meaning = [word for name in ignore or [] for word in ("--ignore", name)]
        if task:
            meaning += ["--task", task]
        print()
        shared.say(
            *training.describe_outcome(fitted), *_next_steps(fitted, data, path, reading, meaning)
        )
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


def _next_steps(
    fitted: Any, data: str, path: Path, reading: list[Any], meaning: list[Any]
) -> list[Any]:
    from glassnet.explanations.experiment import FEWEST_EXAMPLES
    from glassnet.render.blocks import Code, Heading, Text

    about, ideas = fitted.model.about, {}
    again = ["train"] if data == "mnist" else ["train", data]
    if "built_in" in about:
        ideas["Follow a test example through the network:"] = ["explain", path, 0]
    if "built_in" in about and fitted.evaluation.mistakes:
        ideas["See its worst mistake:"] = ["explain", path, fitted.evaluation.mistakes[0].index]
    if "table" in about:
        again += ["--target", about["table"]["target"], *reading, *meaning]
        ideas["Predict for the rows of a table:"] = [
            "predict",
            path,
            data,
            *reading,
            "--out",
            "predictions.csv",
        ]
        ideas["See what drove the answer for one row:"] = [
            "explain",
            path,
            data,
            *reading,
            "--row",
            1,
        ]
    elif "image" in about:
        ideas["Read a picture of your own:"] = ["predict", path, "photo.jpg", "--show"]
    if fitted.settings["training"] >= FEWEST_EXAMPLES:
        ideas["Find out what would help:"] = ["compare", *again[1:], "--report", "report.html"]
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
    header: Header = None,
    decimal: Decimal = None,
    raw: Raw = False,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Test a saved network, and list what it confuses."""
    result = gn.evaluate(load_network(model), data, header=header, decimal=decimal, raw=raw)
    shared.answer(
        result,
        as_json,
        report,
        _scores(result) | {"examples": result.examples, "notes": result.notes},
    )


@app.command()
def export(
    model: Model,
    data: Annotated[
        str | None, argument("Data to go with it. By default, its built-in set.", "[DATA]")
    ] = None,
    out: Annotated[Path | None, option("By default a new folder here.", "FOLDER")] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write a network as a short PyTorch script, which runs without glassnet."""
    shared.refuse_to_overwrite(out, overwrite)
    paths = gn.export(
        load_network(model), out or shared.free_name(Path(f"{model.stem}-pytorch")), data
    )
    if as_json:
        shared.print_json({"script": str(paths[0]), "files": list(map(str, paths))})
    else:
        print(
            f"Wrote {', '.join(map(str, paths))}. With PyTorch installed, run:\n  {shared.quoted('python', paths[0])}"
        )


def load_network(path: Path) -> Any:
    from glassnet.storage.hub import SHORT_NAMES

    if (path / "config.json").is_file() or (str(path) in SHORT_NAMES and not path.is_file()):
        raise GlassnetError(
            f"{path} is a language model. `glassnet lm` and transformers open it as it is."
        )
    if not path.is_file():
        raise GlassnetError(
            f"There is no model file {path}. `{shared.command_line('train')}` makes one."
        )
    try:
        return gn.load(path)
    except GlassnetError as error:
        if path.suffix == ".safetensors":
            raise
        raise GlassnetError(f"{error} Name the model first, and then the other files.") from None
