"""`glassnet lm`: commands that make a language model write."""

import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

import glassnet as gn
from glassnet.cli import shared
from glassnet.cli.language import Model, Precision, SwitchOff, lm, switched_off
from glassnet.cli.shared import AsJson, Engine, Reports, argument, option

MaxTokens = Annotated[int, option("Write at most this many.", "N")]
TopK = Annotated[int | None, option("Draw only from the K likeliest tokens.", "K")]
TopP = Annotated[float | None, option("Draw only from the likeliest tokens that add up to P.", "P")]
Seed = Annotated[int | None, option("The same seed gives the same result.", "N")]
Rivals = Annotated[int, option("Show each chosen token's probability and the N likeliest.", "N")]


def _type_out(text: str) -> None:
    from glassnet.render.blocks import harmless

    print(harmless(text), end="", flush=True)


def _afterword(result: Any) -> None:
    from glassnet.render.pages.language import afterword

    print()
    *details, summary = afterword(result)
    shared.say(*details)
    shared.say(summary, to_stderr=True)


@lm.command()
def generate(
    text: Annotated[str, argument("The prompt to continue.", "TEXT")],
    model: Model = "gpt2",
    temperature: Annotated[
        list[str] | None,
        option("0 to inf; 0.8 by default. Give several to compare: 0,0.7,1.5.", "T"),
    ] = None,
    samples: Annotated[int, option("Continuations for each temperature.", "N")] = 1,
    max_tokens: MaxTokens = 50,
    top_k: TopK = None,
    top_p: TopP = None,
    seed: Seed = None,
    rivals: Rivals = 0,
    switch_off: SwitchOff = None,
    precision: Precision = None,
    engine: Engine = None,
    report: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Continue a text, token by token."""
    temperatures = shared.temperatures(temperature) or [0.8]
    chosen = gn.load(model, precision=precision) if precision else model
    options: dict[str, Any] = {
        "max_tokens": max_tokens,
        "top_k": top_k,
        "top_p": top_p,
        "seed": seed,
    }
    options |= {"rivals": rivals, "edit": switched_off(switch_off), "engine": engine}
    if len(temperatures) != 1 or samples != 1:
        several = gn.lm.samples(chosen, text, temperatures, samples, **options)
        shared.answer(several, as_json, report, data=vars(several.samples[0]) | vars(several))
        return
    waiting = [text]  # the prompt is echoed with the first token, after any message about compiling

    def stream(piece: str) -> None:
        _type_out("".join(waiting) + piece)
        waiting.clear()

    result = gn.generate(
        chosen, text, temperature=temperatures[0], stream=None if as_json else stream, **options
    )
    if as_json:
        shared.print_json(result)
    else:
        stream("")
        _afterword(result)
    shared.save_reports(result, report)
    if result.stopped_by == "Ctrl-C":
        raise typer.Exit(shared.INTERRUPTED)


def _typed_lines(prompt: str) -> Iterator[str]:
    while True:
        try:
            line = input(prompt).strip()
        except EOFError:
            return
        if line in ("exit", "quit"):
            return
        if line:
            yield line


@lm.command()
def chat(
    message: Annotated[
        str | None, argument("Answer this and stop. Without it, keep talking.", "[TEXT]")
    ] = None,
    model: Model = "smollm2",
    system: Annotated[str | None, option("Standing instructions for the model.", "TEXT")] = None,
    temperature: Annotated[float, option("From 0 to inf.", "T")] = 0.4,
    max_tokens: MaxTokens = 400,
    top_k: TopK = None,
    top_p: TopP = None,
    seed: Seed = None,
    rivals: Rivals = 0,
    precision: Precision = None,
    engine: Engine = None,
    as_json: AsJson = False,
) -> None:
    """Talk with an instruction-tuned model."""
    chosen = gn.load(model, precision=precision) if precision else model
    talk = gn.lm.chat(
        chosen,
        system=system,
        temperature=temperature,
        max_tokens=max_tokens,
        top_k=top_k,
        top_p=top_p,
        seed=seed,
        engine=engine,
    )
    live = message is None and sys.stdin.isatty() and not as_json
    if live:
        shared.note(
            "Type a message, or `exit`. Ctrl-C cuts an answer short. A small model is often confidently wrong."
        )
    reply = None
    for line in _typed_lines("\nYou: " if live else "") if message is None else [message]:
        reply = talk.say(line, None if as_json else _type_out, rivals)
        if not as_json:
            _afterword(reply)
    if as_json:
        shared.print_json((vars(reply) if reply else {}) | {"messages": talk.messages})
