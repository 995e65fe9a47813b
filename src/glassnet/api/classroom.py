"""Getting a computer ready for a class without Wi-Fi."""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from glassnet.api import language, language_training, training
from glassnet.api.exercises import solve
from glassnet.errors import GlassnetError
from glassnet.files import PathLike, atomic_write, cache_folder
from glassnet.storage.hub import ModelFiles

LESSONS = Path(__file__).parents[1] / "lessons"
COURSE_MODELS = {"gpt2": 550_000_000, "bert": 441_000_000, "smollm2": 271_000_000}  # bytes


def copy_lessons(folder: PathLike) -> dict[Path, bool]:
    """Each lesson's new path, and whether it was copied. One that is already there is left alone."""
    copied = {}
    for lesson in sorted(LESSONS.glob("*.ipynb")):
        target = Path(folder).expanduser() / lesson.name
        copied[target] = not os.path.lexists(target)
        if copied[target]:
            _copy(lesson, target)
    return copied


def _copy(source: Path, target: Path) -> None:
    with atomic_write(target) as draft:
        shutil.copyfile(source, draft)


def missing_models() -> dict[str, int]:
    """The course's models that are not on this computer, with their sizes."""
    return {
        name: size
        for name, size in COURSE_MODELS.items()
        if not ModelFiles(name).find("model.safetensors", download=False)
    }


def copy_model(source: ModelFiles, folder: Path) -> None:
    """As plain files, since a stick cannot hold the links in Hugging Face's cache."""
    draft = folder.with_name(folder.name + ".unfinished")
    for path in source.all_files():
        _copy(path, draft / path.name)
    shutil.rmtree(folder, ignore_errors=True)
    draft.rename(folder)


def export_models(folder: Path) -> None:
    for files in map(ModelFiles, COURSE_MODELS):
        if not (folder / files.folder_name).exists():
            copy_model(files, folder / files.folder_name)


def import_models(folder: Path) -> None:
    for files in map(ModelFiles, missing_models()):
        if not (folder / files.folder_name).is_dir():
            raise GlassnetError(
                f"{folder} has no {files.folder_name}. `glassnet prepare --to FOLDER` puts it there."
            )
        copy_model(
            ModelFiles(folder / files.folder_name), cache_folder() / "models" / files.folder_name
        )


def self_tests(with_models: bool) -> Iterator[tuple[str, Callable[[], bool]]]:
    """Each does what the class will do, which also compiles it, and checks a known answer."""

    def learns(least: float, *words: str, **choices: int) -> bool:
        evaluation = training.fit(*words, progress=False, **choices).evaluation  # type: ignore[arg-type]
        return bool(evaluation and (evaluation.accuracy or 0) > least)

    def writes() -> bool:
        prompts = [
            "The trophy was too",
            "The trophy did not fit in the suitcase. " * 3 + "The trophy did not",
        ]
        return [
            language.generate("gpt2", text, temperature=0, max_tokens=1).text for text in prompts
        ] == [" good", " fit"]

    yield "Worked solutions", lambda: round(solve("neuron").cost, 6) == 0.125559
    yield "The digit network", lambda: learns(0.9, "mnist", epochs=2)
    yield "The lecture preset", lambda: learns(0.8, "mnist", "lecture", epochs=1)
    yield "The playground", lambda: learns(0.95, "moons")
    yield (
        "Training a small GPT",
        lambda: (language_training.train(steps=30, progress=False).validation_loss or 9) < 3,
    )
    if with_models:
        yield "GPT-2", writes
        yield (
            "BERT",
            lambda: (
                language.explain("bert", "The capital of France is [MASK].").next[0].text == "paris"
            ),
        )
        yield (
            "SmolLM2",
            lambda: (
                "Paris"
                in language.chat(temperature=0, max_tokens=20)
                .say("What is the capital of France?")
                .text
            ),
        )
