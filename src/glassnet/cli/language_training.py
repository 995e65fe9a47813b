"""`glassnet lm train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import glassnet as gn
from glassnet.cli import shared
from glassnet.cli.language import MODEL_HELP, lm
from glassnet.cli.shared import AsJson, Engine, Overwrite, Reports, argument, option
from glassnet.cli.writing import Seed
from glassnet.errors import GlassnetError

Number = Annotated[int | None, option("In place of the preset's.", "N")]


@lm.command()
def train(
    file: Annotated[
        Path | None, argument("Plain text. By default, most of Moby-Dick.", "[FILE]")
    ] = None,
    preset: Annotated[
        str | None, option("nanogpt: the reference recipe, in GPT-2's shape.", "NAME")
    ] = None,
    start_from: Annotated[
        str | None, option("Fine-tune this model: " + MODEL_HELP, "MODEL", "--from")
    ] = None,
    tokens: Annotated[str | None, option("characters (the default) or bpe.", "KIND")] = None,
    vocabulary: Annotated[
        int | None, option("How many BPE tokens to learn; 512 by default.", "N")
    ] = None,
    steps: Number = None,
    blocks: Number = None,
    width: Number = None,
    heads: Number = None,
    context: Number = None,
    batch: Number = None,
    rate: Annotated[float | None, option("The learning rate.", "X")] = None,
    seed: Seed = None,
    engine: Engine = None,
    out: Annotated[
        Path | None, option("Where to save the model. By default a new folder here.", "FOLDER")
    ] = None,
    cluster: shared.Cluster = None,
    resume: Annotated[
        bool, option("Carry on the run in --out, exactly.", None, "--resume")
    ] = False,
    overwrite: Overwrite = False,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Train your own small GPT on a text, or fine-tune a pretrained one."""
    from glassnet.render.blocks import Code, Text
    from glassnet.render.pages import language
    from glassnet.render.progress import above_the_bar

    engine, leads = shared.join(cluster, engine)
    if resume and not out:
        runs = sorted(Path().glob("my-gpt*/training.checkpoint"))
        if len(runs) != 1:
            raise GlassnetError("Say which run to resume with --out FOLDER.")
        out = runs[0].parent
    if leads and not resume:
        shared.refuse_to_overwrite(out, overwrite, "--resume or --overwrite")
    folder = out or shared.free_name(Path("my-gpt"))

    def tell(blocks: list[Any]) -> None:
        with above_the_bar():
            shared.say(*blocks, Text(""), to_stderr=as_json)

    result = gn.lm.train(
        file,
        out=folder,
        preset=preset,
        start_from=start_from,
        resume=resume,
        engine=engine,
        announce=lambda settings: tell(language.describe_run(settings)),
        on_check=lambda check: tell(language.describe_check(check)),
        tokens=tokens,
        vocabulary=vocabulary,
        steps=steps,
        blocks=blocks,
        width=width,
        heads=heads,
        context=context,
        batch=batch,
        rate=rate,
        seed=seed,
    )
    if result.finished:
        words = ["generate", result.settings["prompt"], "--model", folder, "--max-tokens", 400]
    else:
        words = ["train", *([file] if file else []), "--out", folder, "--resume"]
    if as_json:
        summary = {
            "parameters": result.settings["parameters"],
            "validation_loss": result.validation_loss,
            "train_seconds": result.train_seconds,
            "model": str(folder),
            "settings": result.settings,
            "checks": result.checks,
            "finished": result.finished,
        }
        shared.print_json(summary)
    else:
        shared.say(
            *language.describe_ending(result),
            Text(f"The model is saved in {folder}. Next:"),
            Code(shared.command_line("lm", *words)),
        )
    shared.save_reports(result, report if leads else None)
    if not result.finished:
        raise typer.Exit(shared.INTERRUPTED)
