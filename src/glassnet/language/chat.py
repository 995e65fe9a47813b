"""Chatting is continuing a text in which special tokens mark whose turn it is."""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any, NoReturn

from glassnet.errors import GlassnetError, needed_for
from glassnet.language.generation import Generation, new_seed, run_to_end, write
from glassnet.language.reading import Reader
from glassnet.language.sampling import Sampler
from glassnet.models.transformer import Transformer

Messages = list[dict[str, str]]


def _refuse(message: str) -> NoReturn:
    raise GlassnetError(f"The model's chat template refuses this conversation: {message}")


def _markers(settings: dict[str, Any]) -> dict[str, str]:
    found = {key: x.get("content") if isinstance(x, dict) else x for key, x in settings.items()}
    return {key: x for key, x in found.items() if key.endswith("_token") and isinstance(x, str)}


def chat_text(model: Transformer, messages: Messages) -> str:
    """The conversation as the model was trained to see it. The template runs in Jinja's sandbox."""
    with needed_for("Chatting"):
        from jinja2 import TemplateError
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    settings = model.tokenizer.settings if model.tokenizer else {}
    template = settings.get("chat_template")
    if isinstance(template, list):
        template = next((x.get("template") for x in template if x.get("name") == "default"), None)
    if not isinstance(template, str):
        raise GlassnetError(
            f"{model.about.get('name')} has no chat template: it was trained only to continue text. "
            "Use `generate` with it, or chat with an instruction-tuned model such as smollm2."
        )
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.filters["tojson"] = lambda value, **options: json.dumps(
        value, **{"ensure_ascii": False} | options
    )
    helpers = {"raise_exception": _refuse, "strftime_now": datetime.now().strftime}
    try:
        return sandbox.from_string(template, helpers).render(
            messages=messages, add_generation_prompt=True, tools=None, **_markers(settings)
        )
    except (TemplateError, TypeError, OverflowError) as error:
        raise GlassnetError(f"The model's chat template cannot be used: {error}.") from None


class Chat:
    """A conversation. Each turn reads only what is new, as the cache holds the rest."""

    def __init__(
        self,
        reader: Reader,
        sampler: Sampler,
        system: str | None,
        max_tokens: int,
        seed: int | None,
    ) -> None:
        self.model, self._reader, self._sampler = reader.model, reader, sampler
        self._max_tokens = max_tokens
        self._seed = new_seed(seed)
        self.messages: Messages = [{"role": "system", "content": system}] if system else []
        chat_text(self.model, [*self.messages, {"role": "user", "content": "Hello"}])  # fail early
        end = self.model.tokenizer.inner.token_to_id(
            _markers(self.model.tokenizer.settings).get("eos_token", "")
        )
        self._end_ids = [*self.model.about["end_ids"], end]

    def say(
        self, message: str, stream: Callable[[str], object] | None = None, rivals: int = 0
    ) -> Generation:
        """The model's reply. `stream` is called with each piece of it as it comes."""
        if not message.strip():
            raise GlassnetError("The message is empty. Give at least one word.")
        messages = [*self.messages, {"role": "user", "content": message}]
        result = Generation(
            message, self._sampler.temperature, self._seed + len(self.messages) // 2
        )
        kept, first = list(messages), int(messages[0]["role"] == "system")
        while True:
            # The template writes any start token itself, so the tokenizer must not add another.
            ids = self.model.tokenizer.encode(chat_text(self.model, kept), special=False)
            if len(ids) < self.model.architecture.context or len(kept) <= first + 1:
                break
            del kept[first : first + 2]
            result.notes = [
                "The conversation outgrew the context, so its first turns were left out."
            ]
        ids = self.model.ids(ids).tolist()
        run_to_end(
            write(
                self._reader, ids, result, self._sampler, self._max_tokens, self._end_ids, rivals
            ),
            result,
            stream,
        )
        self.messages = [*messages, {"role": "assistant", "content": result.text}]
        return result
