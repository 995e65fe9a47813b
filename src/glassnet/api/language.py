"""Questions to ask of a language model. Each takes a loaded model, or a name or folder to load."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from glassnet.api import display as display  # results show themselves in notebooks
from glassnet.core.module import Module
from glassnet.core.names import Edit, Edits, Patterns
from glassnet.core.tensor import Tensor
from glassnet.data.text import read_text
from glassnet.errors import GlassnetError, require_whole
from glassnet.explanations import attention as heads
from glassnet.explanations import embeddings, likelihood, stages
from glassnet.explanations import size as sizes
from glassnet.explanations import versus as moving
from glassnet.explanations.words import tokenizer_of
from glassnet.files import PathLike
from glassnet.language import generation
from glassnet.language.chat import Chat
from glassnet.language.generation import Generation, Samples
from glassnet.language.reading import PromptEdit, Reader
from glassnet.language.sampling import Sampler
from glassnet.models.network import Network
from glassnet.models.transformer import Transformer
from glassnet.render.progress import counting
from glassnet.storage import networks
from glassnet.storage.families import translate
from glassnet.storage.hub import ModelFiles
from glassnet.storage.pretrained import load_transformer

Model = Transformer | PathLike
Stream = Callable[[str], object]


def loaded(model: Model) -> Transformer:
    if isinstance(model, Module) and not isinstance(model, Transformer):
        raise GlassnetError("This needs a language model, such as gn.load('gpt2').")
    return model if isinstance(model, Transformer) else load_transformer(model)


def generate(
    model: Model,
    prompt: Any,
    *,
    temperature: float = 0.8,
    max_tokens: int = 50,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    rivals: int = 0,
    stream: Stream | None = None,
    record: Patterns = (),
    edit: Edits | None = None,
    end_ids: Sequence[int] | None = None,
    engine: str | None = None,
) -> Generation:
    """Continue a text (or a list of ids). `stream` is called with each piece as it comes.

    `rivals` keeps that many likeliest tokens at each step. `record` and `edit` work as in `trace`:
    they see the whole prompt first, and then one token at a time.
    """
    sampler, model = Sampler(temperature, top_k, top_p), loaded(model)
    reader = Reader(model, engine, record, edit)
    ids = model.ids(prompt)
    if ids.ndim != 1:
        raise GlassnetError("Give one prompt, not a batch.")
    result = Generation(
        prompt if isinstance(prompt, str) else "", temperature, generation.new_seed(seed)
    )
    if isinstance(prompt, str) or rivals:
        result.notes = generation.prompt_notes(
            result.prompt, [tokenizer_of(model).label(i) for i in ids.tolist()]
        )
    ends = model.about.get("end_ids", []) if end_ids is None else end_ids
    pieces = generation.write(reader, ids.tolist(), result, sampler, max_tokens, ends, rivals)
    return generation.run_to_end(pieces, result, stream)


def samples(
    model: Model,
    prompt: str,
    temperatures: Sequence[float] = (0, 0.7, 1.5),
    count: int = 2,
    seed: int | None = None,
    **options: Any,
) -> Samples:
    """`count` continuations at each temperature, to compare. The options are those of `generate`."""
    require_whole("The number of samples", count, 1, 1000)
    samplers = [Sampler(t) for t in temperatures]
    model = loaded(model)
    first = generation.new_seed(seed)
    result = Samples(prompt, [])
    for sampler, number in [(sampler, number) for sampler in samplers for number in range(count)]:
        result.samples.append(
            generate(model, prompt, temperature=sampler.temperature, seed=first + number, **options)
        )
        if result.samples[-1].stopped_by == "Ctrl-C":
            break
    return result


def chat(
    model: Model = "smollm2",
    *,
    system: str | None = None,
    temperature: float = 0.4,
    max_tokens: int = 400,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    engine: str | None = None,
) -> Chat:
    """Start a conversation: `chat().say("Hello")`."""
    sampler = Sampler(temperature, top_k, top_p)
    return Chat(Reader(loaded(model), engine), sampler, system, max_tokens, seed)


def explain(
    model: Model,
    text: str,
    *,
    temperature: float = 1.0,
    edit: Edits | None = None,
    engine: str | None = None,
) -> stages.Stages:
    """The four stages: tokens, embeddings, the prediction after each block, and the next token."""
    return stages.follow_text(loaded(model), text, temperature, edit, engine)


def attention(
    model: Model,
    text: str,
    word: str | None = None,
    *,
    block: int | None = None,
    head: int | None = None,
    occurrence: int | None = None,
    versus: str | None = None,
    between: tuple[str, str] | None = None,
    engine: str | None = None,
) -> heads.HeadSteps | heads.Survey | moving.Versus:
    """Where a word looks: in one head step by step, or else in all heads.

    With `versus`, heads are ranked by how their attention moves when the text changes. `between`
    names two candidate words, and counts the heads that flip from the one to the other.
    """
    if versus is not None and (block, head) == (None, None):
        return moving.versus(loaded(model), (text, versus), word, occurrence, between, engine)
    if versus is not None or between:
        raise GlassnetError(
            "`versus` compares all heads, so give it no block or head. `between` needs `versus`."
        )
    if head is None:
        return heads.survey(loaded(model), text, word, occurrence, block, engine)
    if block is None:
        raise GlassnetError("Every block has its own heads, so give the block too.")
    return heads.head_steps(loaded(model), text, word, occurrence, block, head, engine)


def neighbours(model: Model, word: str, count: int = 10) -> embeddings.Neighbours:
    """The tokens whose embeddings point most nearly the same way as this word's."""
    return embeddings.neighbours(loaded(model), [word], count)


def analogy(
    model: Model, word: str, minus: str, plus: str, count: int = 10
) -> embeddings.Neighbours:
    """The tokens nearest to word − minus + plus, with those three left out."""
    return embeddings.neighbours(loaded(model), [word, minus, plus], count)


def context(
    model: Model, word: str, texts: Sequence[str], engine: str | None = None
) -> embeddings.InContext:
    """How one word's vector drifts apart between texts, block by block."""
    return embeddings.in_context(loaded(model), word, texts, engine)


def choose(
    models: Model | list[Model], text: str, candidates: Sequence[str], engine: str | None = None
) -> likelihood.Choices:
    """Which candidate fits the blank _ best, for one model or several."""
    each = models if isinstance(models, list | tuple) else [models]
    return likelihood.choose(map(loaded, each), text, candidates, engine)


def perplexity(
    model: Model,
    file: PathLike | None = None,
    *,
    text: str | None = None,
    max_tokens: int | None = None,
    window: int | None = None,
    engine: str | None = None,
) -> likelihood.Perplexity:
    """How surprised the model is by a file (or `text`): as if it chose among this many tokens."""
    if (file is None) == (text is None):
        raise GlassnetError("Give either a file or `text`.")
    text = read_text(file) if file else str(text)
    with counting("Reading", 100) as bar:
        return likelihood.perplexity(
            loaded(model),
            text,
            max_tokens,
            window,
            engine,
            lambda done, total: bar.update(100 * done // total - bar.n),
        )


def size(model: Model | Module = "gpt2", **changes: Any) -> sizes.Size:
    """Parameters, memory and compute for a model or preset, read from its config alone.

    `blocks`, `width`, `heads`, `hidden`, `context` and `vocabulary` change a transformer's shape.

    >>> size("gpt3").parameters
    174604259328
    """
    if isinstance(model, Module):
        name = getattr(model, "about", {}).get("name", "your model")
    elif (name := str(model)) == "digits":
        model = Network([784, 16, 16, 10])
    elif (path := Path(model)).is_file():
        model = networks.build(path, *networks.read_described(path), None)
    if isinstance(model, Module) and not isinstance(model, Transformer):
        return sizes.size_of_network(name, model, examples=60_000 * 30)
    if isinstance(model, Transformer):
        shape = model.architecture
    else:
        known = sizes.SHAPES.get(name.lower().replace("gpt-", "gpt"))
        shape = known or translate(ModelFiles(model).config())
    if changes := {key: value for key, value in changes.items() if value is not None}:
        name += ", changed"
    return sizes.size_of_transformer(name, sizes.reshaped(shape, changes))


def switch_off(block: int, *numbers: int) -> dict[str, Edit]:
    """An edit that silences heads of a block: `edit=switch_off(3, 0)`. Join several with |."""

    def silence(outputs: Tensor) -> Tensor:
        for head in numbers:
            require_whole("The head", head, 0, outputs.shape[-3] - 1)
            outputs[..., head, :, :] = 0
        return outputs

    return {f"blocks.{block}.attention.heads": silence}


def patch(other: Mapping[str, Any], name: str, token: int | None = None) -> dict[str, Edit]:
    """An edit that puts in another trace's value, for every token or for the one at this position.

    During generation it changes the prompt only.
    """
    source = other[name]

    def replace(value: Tensor) -> Tensor:
        if token is None:
            return Tensor(source, value.dtype)
        tokens = min(source.shape[-2], value.shape[-2])
        require_whole("The token to patch", token, -tokens, tokens - 1)
        if source.shape[-1] != value.shape[-1]:
            raise GlassnetError(f"To patch {name}, the two texts need equally many tokens.")
        value[..., token, :] = source[..., token, :]
        return value

    return {name: PromptEdit(replace)}
