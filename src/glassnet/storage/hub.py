"""Finding a language model's files: in a folder, in Hugging Face's cache, or on the hub."""

import json
import re
from pathlib import Path
from typing import Any

from glassnet.errors import GlassnetError, needed_for, unknown
from glassnet.files import PathLike, cache_folder

SHORT_NAMES = {
    "gpt2": "openai-community/gpt2",
    **{f"gpt2-{size}": f"openai-community/gpt2-{size}" for size in ("medium", "large", "xl")},
    "distilgpt2": "distilbert/distilgpt2",
    "bert": "google-bert/bert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "smollm2-135m": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "smollm2-360m": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "smollm2-1.7b": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
}
INDEX = "model.safetensors.index.json"
SMALL_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "generation_config.json",
    "chat_template.jinja",
)
MAX_JSON_BYTES = 100_000_000
NOT_ON_THE_HUB = "is neither a folder nor a public model on huggingface.co. Check the spelling"


def read_json(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise GlassnetError(
            f"{path} is over {MAX_JSON_BYTES:,} bytes, too large for a settings file."
        )
    try:
        data = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise GlassnetError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(data, dict):
        raise GlassnetError(f"{path} should hold a JSON object.")
    return data


class ModelFiles:
    """Only configs, tokenizers and safetensors are ever fetched: no code, and no pickles."""

    def __init__(self, source: PathLike) -> None:
        self.name = str(source)
        self.folder: Path | None = Path(source).expanduser()
        self._revision: str | None = None
        is_short = self.name.lower() in SHORT_NAMES and not (self.folder / "config.json").exists()
        if self.folder.is_dir() and not is_short:
            return
        if self.folder.is_file() and not is_short:
            raise GlassnetError(
                f"{source} is a file, but a language model is a folder or a name such as gpt2. "
                "A network from `glassnet train` is for `predict` and `explain`."
            )
        self.folder = None
        self.name = SHORT_NAMES.get(self.name.lower(), self.name)
        if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", self.name):
            hint = unknown("model", self.name, SHORT_NAMES)
            raise GlassnetError(f"{hint} A folder, or a hub name such as owner/model, also works.")
        if (copy := cache_folder() / "models" / self.folder_name).is_dir():
            self.folder = copy

    @property
    def folder_name(self) -> str:
        return self.name.replace("/", "--")

    def all_files(self) -> list[Path]:
        """Everything that loading needs, fetched if it has to be."""
        self.config()
        found = [self.find("config.json"), *self.small_files().values(), *self.weights()]
        return [path for path in (*found, self.find(INDEX, download=False)) if path]

    def config(self) -> dict[str, Any]:
        path = self.find("config.json")
        if not path:
            raise GlassnetError(f"{self.name} has no config.json, so it is not a language model.")
        if not self.folder:
            self._revision = path.parent.name  # every other file comes from the same commit
        return read_json(path)

    def small_files(self) -> dict[str, Path]:
        """These are fetched before the weights, so once the weights are here, all is here."""
        complete = any(self.find(name, download=False) for name in ("model.safetensors", INDEX))
        complete = complete and self.find("tokenizer.json", download=False) is not None
        return {name: path for name in SMALL_FILES if (path := self.find(name, not complete))}

    def weights(self) -> list[Path]:
        index = self.find(INDEX, download=False)
        if whole := self.find("model.safetensors", download=not index):
            return [whole]
        if not (index := self.find(INDEX)):
            raise GlassnetError(
                f"{self.name} has no model.safetensors. Weights in pickle files (.bin, .pt) can run code "
                "when opened, so glassnet never reads them. Convert them to safetensors first."
            )
        shards = read_json(index).get("weight_map")
        paths = []
        for name in sorted(set(map(str, shards.values() if isinstance(shards, dict) else ()))):
            if not re.fullmatch(r"[\w.-]+\.safetensors", name) or not (path := self.find(name)):
                raise GlassnetError(f"{self.name} lacks the file {name!r}, which its index lists.")
            paths.append(path)
        return paths

    def find(self, name: str, download: bool = True) -> Path | None:
        if self.folder:
            return self.folder / name if (self.folder / name).is_file() else None
        with needed_for("Finding a model by name"):
            from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(self.name, name, revision=self._revision)
        if isinstance(cached, str):
            return Path(cached)
        return self._download(name) if download and cached is None else None  # else: known absent

    def _download(self, name: str) -> Path | None:
        from huggingface_hub import errors, hf_hub_download

        try:
            return Path(hf_hub_download(self.name, name, revision=self._revision))
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.GatedRepoError:
            problem = (
                "is gated. Accept its terms on huggingface.co, and sign in with `hf auth login`"
            )
        except (errors.RepositoryNotFoundError, errors.HFValidationError):
            problem = NOT_ON_THE_HUB
        except Exception as error:  # the hub's client raises its HTTP library's errors too
            cause = error.__cause__ or error
            match getattr(getattr(cause, "response", None), "status_code", None):
                case 404 if name != "config.json":  # a mirror does not say what it is that it lacks
                    return None
                case 404:
                    problem = NOT_ON_THE_HUB
                case None:
                    problem = (
                        f"is not on this computer, and the download failed ({cause}). "
                        "Connect to the internet once, or give a folder that holds the model"
                    )
                case status:
                    problem = f"was refused by huggingface.co (status {status}). Check the spelling and your access"
        raise GlassnetError(f"The model {self.name} {problem}.")
