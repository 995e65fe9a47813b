"""`glassnet lm`: commands that look inside a language model."""

from pathlib import Path
from typing import Annotated, Any

import glassnet as gn
from glassnet.cli import shared
from glassnet.cli.shared import AsJson, Engine, Reports, argument, option
from glassnet.errors import GlassnetError

lm = shared.group("Look inside, run and train language models.")
shared.app.add_typer(lm, name="lm")

MODEL_HELP = "gpt2, bert, roberta, smollm2, smollm2-1.7b, a hub name or a folder."
Model = Annotated[str, option(MODEL_HELP, "NAME")]
Precision = Annotated[
    str | None, option("int8 is smaller and faster, and slightly less exact.", "TYPE")
]
Count = Annotated[int, option("How many to list.", "N")]
SwitchOff = Annotated[
    list[str] | None,
    option("Silence a head, such as 3.0 for block 3, head 0. Repeatable.", "BLOCK.HEAD"),
]
BANK = "Was the bank flooded?"


def switched_off(heads: list[str] | None) -> dict[str, Any]:
    by_block: dict[int, list[int]] = {}
    for text in heads or []:
        numbers = shared.whole_numbers("--switch-off", text.replace(".", ","), "3.0")
        if len(numbers) != 2:
            raise GlassnetError(
                f"--switch-off takes a block and a head, such as 3.0, not {text!r}."
            )
        by_block.setdefault(numbers[0], []).append(numbers[1])
    return {
        name: edit
        for block, x in by_block.items()
        for name, edit in gn.lm.switch_off(block, *x).items()
    }


@lm.command()
def explain(
    text: Annotated[str, argument("For bert, put [MASK] in it.", "[TEXT]")] = BANK,
    model: Model = "gpt2",
    temperature: Annotated[float, option("From 0 (certain) to inf (all alike).", "T")] = 1.0,
    switch_off: SwitchOff = None,
    engine: Engine = None,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Follow a text through the four stages to the next token."""
    result = gn.lm.explain(
        model, text, temperature=temperature, edit=switched_off(switch_off), engine=engine
    )
    shared.answer(result, as_json, report)


@lm.command()
def attention(
    text: Annotated[str | None, argument(f"By default: {BANK}", "[TEXT]")] = None,
    word: Annotated[
        str | None, option("Whose attention to follow. By default the last word.", "WORD")
    ] = None,
    occurrence: Annotated[int | None, option("Which one of a repeated word, from 1.", "N")] = None,
    block: Annotated[int | None, option("Counted from 0.", "N")] = None,
    head: Annotated[
        int | None, option("Counted from 0. Shows that head's three steps.", "N")
    ] = None,
    versus: Annotated[
        str | None, option("Rank heads by how their attention moves in this other text.", "TEXT")
    ] = None,
    between: Annotated[
        str | None, option("With --versus, count heads that flip between two words.", "A,B")
    ] = None,
    model: Model = "bert",
    engine: Engine = None,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Show where a word looks."""
    if text is None:
        text, word = BANK, word or "bank"
    pair: Any = tuple(between.split(",")) if between else None
    result = gn.lm.attention(
        model,
        text,
        word,
        block=block,
        head=head,
        occurrence=occurrence,
        versus=versus,
        between=pair,
        engine=engine,
    )
    shared.answer(result, as_json, report)


@lm.command()
def neighbours(
    word: str,
    model: Model = "gpt2",
    count: Count = 10,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """List the tokens whose embeddings lie nearest to a word's."""
    shared.answer(gn.lm.neighbours(model, word, count), as_json, report)


@lm.command()
def analogy(
    word: str,
    minus: str,
    plus: str,
    model: Model = "gpt2",
    count: Count = 10,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """List the tokens nearest to WORD - MINUS + PLUS, as in: king man woman."""
    shared.answer(gn.lm.analogy(model, word, minus, plus, count), as_json, report)


@lm.command()
def context(
    word: str,
    texts: Annotated[list[str], argument("Two or more, each containing the word.", "SENTENCE...")],
    model: Model = "bert",
    engine: Engine = None,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Compare one word's vector across sentences, block by block."""
    shared.answer(gn.lm.context(model, word, texts, engine), as_json, report)


@lm.command()
def choose(
    text: Annotated[str, argument("With _ for the blank.", "TEXT")],
    candidates: Annotated[list[str], argument("Two or more.", "CANDIDATE...")],
    model: Annotated[
        list[str] | None, option(MODEL_HELP + " Repeat it to compare. By default gpt2.", "NAME")
    ] = None,
    engine: Engine = None,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Ask which candidate fits a blank best."""
    shared.answer(gn.lm.choose(list(model or ["gpt2"]), text, candidates, engine), as_json, report)


@lm.command()
def perplexity(
    file: Path,
    model: Model = "gpt2",
    max_tokens: Annotated[int | None, option("Read only this many.", "N")] = None,
    window: Annotated[
        int | None, option("Tokens read together. By default the model's context.", "N")
    ] = None,
    precision: Precision = None,
    engine: Engine = None,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Measure how surprised a model is by a text file."""
    chosen = gn.load(model, precision=precision) if precision else model
    shared.answer(
        gn.lm.perplexity(chosen, file, max_tokens=max_tokens, window=window, engine=engine),
        as_json,
        report,
    )


Changed = Annotated[int | None, option("In place of the model's own.", "N")]


@lm.command()
def size(
    model: Annotated[
        str, argument("digits, gpt2, gpt2-xl, gpt3, or any model's name or folder.", "[MODEL]")
    ] = "gpt2",
    blocks: Changed = None,
    width: Changed = None,
    heads: Changed = None,
    hidden: Changed = None,
    context: Changed = None,
    vocabulary: Changed = None,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Count parameters, memory and compute, without loading any weights."""
    changes = {
        "blocks": blocks,
        "width": width,
        "heads": heads,
        "hidden": hidden,
        "context": context,
        "vocabulary": vocabulary,
    }
    shared.answer(gn.lm.size(model, **changes), as_json, report)
