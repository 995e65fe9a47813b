"""Commands that put questions to a trained network: predict, explain, compare."""

import json
from pathlib import Path
from typing import Annotated, Any

import glassnet as gn
from glassnet.cli import shared
from glassnet.cli.networks import (
    Data,
    Decimal,
    Header,
    Ignore,
    Model,
    Preset,
    Raw,
    Target,
    Task,
    load_network,
)
from glassnet.cli.shared import AsJson, Engine, Overwrite, Reports, app, argument, option
from glassnet.errors import GlassnetError, look_up

VARIANT_SETTINGS = {
    **dict.fromkeys(["hidden", "epochs", "steps", "batch", "warmup"], int),
    **dict.fromkeys(["rate", "dropout", "weight_decay", "clip", "augment"], float),
    **dict.fromkeys(["activation", "output", "cost", "optimizer", "schedule"], str),
}


@app.command()
def predict(
    model: Model,
    files: Annotated[list[Path], argument("Pictures, folders of them, or tables.", "FILE...")],
    show: Annotated[
        bool, option("Draw each picture as the network saw it.", None, "--show")
    ] = False,
    raw: Raw = False,
    header: Header = None,
    decimal: Decimal = None,
    out: Annotated[Path | None, option("Write the answers to this CSV file.", "FILE")] = None,
    overwrite: Overwrite = False,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Give a saved network your own pictures or table rows."""
    from glassnet.render.blocks import Pixels, Text
    from glassnet.render.spreadsheet import write_csv

    shared.refuse_to_overwrite(out, overwrite)
    result = gn.predict(load_network(model), *files, raw=raw, header=header, decimal=decimal)
    failed = [x for x in result.sources if x.error]
    if out and len(failed) < len(result.sources):
        write_csv(result, out)
        shared.note(f"Wrote {out}")
    if as_json:
        rows = [row for answers in result.sources for row in _json_rows(answers, show)]
        print(json.dumps({"predictions": rows, "classes": result.classes, "notes": result.notes}))
    else:
        for x in result.sources:
            if show and x.seen is not None:
                shared.say(Text(x.source), Pixels(x.seen))
        gn.show(result)
    shared.save_reports(result, report)
    if failed and as_json:
        shared.fail(f"{failed[0].source}: {failed[0].error}")
    if failed:
        names = ", ".join(x.source for x in failed[:5])
        shared.fail(f"{len(failed)} of the inputs got no answer: {names}")


def _json_rows(answers: Any, with_picture: bool) -> list[dict[str, Any]]:
    from glassnet.explanations.plain import plain

    outputs = plain(answers.outputs) or [None] * len(answers.labels)
    rest = {"error": answers.error} | ({"seen": plain(answers.seen)} if with_picture else {})
    return [
        {"input": name, "label": label, "probabilities": chances, **rest}
        for name, label, chances in zip(
            answers.names(), plain(answers.labels), outputs, strict=True
        )
    ]


@app.command()
def explain(
    model: Model,
    example: Annotated[
        str, argument("The number of a test example, a picture or a table.", "[INPUT]")
    ] = "0",
    row: Annotated[int, option("The table's row, from 1.", "N")] = 1,
    label: Annotated[str | None, option("The right answer, for the gradients.", "CLASS")] = None,
    weight: Annotated[
        str | None, option("Whose chain rule to show, such as 0,3,400.", "LAYER,NEURON,INPUT")
    ] = None,
    raw: Raw = False,
    header: Header = None,
    decimal: Decimal = None,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Follow one example layer by layer to the answer, and back as gradients."""
    place: Any = (
        None if weight is None else tuple(shared.whole_numbers("--weight", weight, "0,3,400"))
    )
    if place is not None and len(place) != 3:
        raise GlassnetError("--weight takes three numbers: the layer, the neuron and the input.")
    x = int(example) if example.isdecimal() else example
    reading: dict[str, Any] = {"row": row, "raw": raw, "header": header, "decimal": decimal}
    shared.answer(gn.explain(load_network(model), x, label, place, **reading), as_json, report)


def _settings(text: str) -> dict[str, Any]:
    """From "hidden=64,64 rate=0.003"."""
    settings: dict[str, Any] = {}
    for name, _, value in (word.lstrip("-").partition("=") for word in text.split()):
        if not value:
            raise GlassnetError(
                f'A variant is written like "hidden=64,64 rate=0.003", not {text!r}.'
            )
        name = name.replace("-", "_")
        kind = look_up("setting", name, VARIANT_SETTINGS)
        found = [value] if kind is str else shared.numbers(name, value, "1", kind)
        if name != "hidden" and len(found) != 1:
            raise GlassnetError(f"{name} takes one number, not {value!r}.")
        settings[name] = found if name == "hidden" else found[0]
    return settings


@app.command()
def compare(
    data: Data = "mnist",
    target: Target = None,
    task: Task = None,
    ignore: Ignore = None,
    pair: Annotated[
        str | None, option("Two classes, such as 4,9. By default the most confused.", "A,B")
    ] = None,
    variant: Annotated[
        list[str] | None,
        option(
            'Your own in place of the usual remedies: "hidden=64,64 rate=0.003". Repeatable.',
            "SETTINGS",
        ),
    ] = None,
    baseline: Annotated[
        str, option("Changes to the baseline, written the same way.", "SETTINGS")
    ] = "",
    preset: Preset = None,
    seeds: Annotated[int, option("Runs of each.", "N")] = 5,
    header: Header = None,
    decimal: Decimal = None,
    engine: Engine = None,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Find out by experiment what helps: more data, longer training, more neurons and so on."""
    variants = {f"variant {n}": _settings(text) for n, text in enumerate(variant or [], 1)}
    classes = [name.strip() for name in pair.split(",")] if pair else None
    examples = gn.load_data(
        data, target=target, task=task, ignore=ignore or None, header=header, decimal=decimal
    )
    result = gn.compare(
        examples,
        variants or None,
        pair=classes,
        seeds=seeds,
        preset=preset,
        engine=engine,
        **_settings(baseline),
    )
    shared.answer(result, as_json, report)
