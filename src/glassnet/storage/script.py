"""A network as a PyTorch script that needs nothing from glassnet."""

from functools import partial
from pathlib import Path
from pprint import pformat
from typing import Any

import numpy as np

from glassnet.core.module import Module
from glassnet.data.dataset import Dataset
from glassnet.errors import GlassnetError, needed_for
from glassnet.files import atomic_write, write_text
from glassnet.models.outputs import COSTS, find_cost
from glassnet.storage.pytorch import as_sequence

TEMPLATE = Path(__file__).with_name("script.py.jinja")
OPTIMIZERS = {
    "GradientDescent": "SGD(model.parameters(), lr={rate:g})",
    "Momentum": "SGD(model.parameters(), lr={rate:g}, momentum=0.9)",
}


def write_script(model: Module, folder: Path, data: Dataset | None) -> list[Path]:
    with needed_for("Exporting"):
        from jinja2 import Template

    parts, weights = as_sequence(model)
    about = getattr(model, "about", {})
    if (measure := find_cost(model)) not in COSTS.values():
        raise GlassnetError("A cost of your own cannot be exported.")
    cost = measure.__name__
    # PyTorch's cross-entropies take scores, so the last activation moves out of the model.
    squash = parts.pop()[0] if cost in ("cross_entropy", "binary_cross_entropy") else None
    recipe = {"optimizer": "", "rate": 0.01, "batch": 32, "weight_decay": 0} | about.get(
        "recipe", {}
    )
    optimizer = OPTIMIZERS.get(
        recipe["optimizer"], "AdamW(model.parameters(), lr={rate:g}, weight_decay={weight_decay:g})"
    )
    is_table = "inputs" in about
    script = Template(
        TEMPLATE.read_text(encoding="utf-8"),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    ).render(
        layers=[
            f"nn.{kind}({', '.join(str(x) if 'features' in key else f'{key}={x!r}' for key, x in options.items())})"
            for kind, options in parts
        ],
        optimizer=optimizer.format(**recipe | {"rate": recipe["rate"] / 10}),
        replaced=recipe["optimizer"] not in ("", "AdamW", *OPTIMIZERS),
        batch=int(recipe["batch"]),
        cost=cost,
        squash=squash,
        outputs=len(list(weights.values())[-1]),
        classifies=about.get("predicts") != "values",
        missing=["", "NA", "N/A", "NaN", "nan", "null", "?"],
        about=about,
        is_table=is_table,
        has_data=data is not None and not is_table,
        literal=partial(pformat, width=100, sort_dicts=False),  # names from the data stay data
    )
    arrays: dict[str, dict[str, Any]] = {
        "weights.npz": {name: x.astype(np.float32) for name, x in weights.items()}
    }
    if data is not None and not is_table:
        sets = {"train": data.train, "test": data.test or data.train}
        arrays["data.npz"] = {
            f"{name}_{kind}": x
            for name, part in sets.items()
            for kind, x in (("inputs", part.stored), ("targets", part.targets))
        }
    write_text(folder / "model.py", script)
    for name, contents in arrays.items():
        with atomic_write(folder / name) as draft, draft.open("wb") as file:
            np.savez_compressed(file, **contents)
    return [folder / name for name in ("model.py", *arrays)]
