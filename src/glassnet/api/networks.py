"""Questions to ask of a trained network."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from glassnet.api import display as display  # results show themselves in notebooks
from glassnet.api.predicting import read_inputs
from glassnet.core.module import Module, finite_numbers
from glassnet.core.tensor import Tensor
from glassnet.data.dataset import Dataset, Examples
from glassnet.data.sources import is_path, load_data, load_like
from glassnet.encoded import Encoded
from glassnet.errors import GlassnetError, look_up, require_whole
from glassnet.explanations import diagnosis
from glassnet.explanations.decision import Decision, follow
from glassnet.explanations.evaluation import Evaluation, evaluate_classes, evaluate_values
from glassnet.explanations.experiment import Comparison, Experiment
from glassnet.models.network import Network
from glassnet.render.progress import counting
from glassnet.training.feeds import checked_examples, is_classification


def require_model(model: object) -> None:
    if isinstance(model, type):
        raise GlassnetError("Make the model first, as in gn.Network([784, 16, 10]).")
    if not isinstance(model, Module):
        raise GlassnetError(
            f"The model comes first, and then the data; got a {type(model).__name__}."
        )


def refuse_stray(function: str, stray: tuple[Any, ...]) -> None:
    if stray:
        raise GlassnetError(
            f"Give inputs and targets as one pair, and settings by name: gn.{function}(model, (inputs, targets))."
        )


def data_for(model: Module, data: Any = None, **options: Any) -> Any:
    """Data as this model needs it. By default, the built-in set that the model was trained on."""
    require_model(model)
    about = getattr(model, "about", {})
    if data is None and "built_in" not in about:
        raise GlassnetError("Say which data to use: this model was not trained on a built-in set.")
    columns = [x.get("table", {}).get("columns") for x in (about, getattr(data, "about", about))]
    if isinstance(data, Dataset) and "inputs" in about and columns[0] != columns[1]:
        raise GlassnetError(
            "This data set is scaled differently from the model's. Pass the file or data frame itself."
        )
    is_pair = isinstance(data, tuple | list) and "table" not in about
    if is_pair or isinstance(data, Dataset | Examples):
        return data
    return load_like(about["name"] if data is None else data, about, **options)


def evaluate(model: Module, data: Any = None, *stray: Any, **options: Any) -> Evaluation:
    """Accuracy, confusions and worst mistakes (or R²), on a data set's test part or on (inputs, targets)."""
    refuse_stray("evaluate", stray)
    is_new = not isinstance(data, Dataset)
    data = data_for(model, data, **options)
    is_set = isinstance(data, Dataset)
    examples, _ = checked_examples(model, data.test or data.train if is_set else data)
    about = data.about if is_set else getattr(model, "about", {})
    measure = evaluate_classes if is_classification(data, examples.targets) else evaluate_values
    result = measure(model, examples, about)
    result.notes = about.get("notes", []) if is_set and is_new else []
    return result


def explain(
    model: Network,
    x: Any,
    target: Any = None,
    weight: tuple[int, int, int] | None = None,
    *,
    row: int = 1,
    raw: bool = False,
) -> Decision:
    """Follow one input layer by layer to the answer, and back as gradients.

    `x` is an input, a picture file, a table (with its `row`, from 1), or the number of a test
    example in the model's built-in data set. `weight` is the (layer, neuron, input) whose chain
    rule is spelt out.
    """
    if isinstance(x, int | np.integer):
        examples = data_for(model).test
        require_whole("The number of a test example", x, 0, len(examples) - 1)
        x, answer = examples[x]
        target = answer if target is None else target
    elif (
        is_path(x)
        or isinstance(x, dict)
        or hasattr(x, "columns")
        or ("inputs" in model.about and not isinstance(x, Encoded | Tensor))
    ):
        examples = read_inputs(model, x, raw)[0]
        require_whole("The row", row, 1, len(examples))
        x = examples[row - 1][0]
    if target is not None and "target_scale" in model.about:
        mean, spread = model.about["target_scale"]
        target = (finite_numbers("target", target, float) - mean) / spread
    elif isinstance(target, str):
        target = look_up(
            "class", target, {name: i for i, name in enumerate(model.about.get("classes", []))}
        )
    return follow(model, x, target, weight)


def diagnose(model: Network, data: Any = None) -> diagnosis.Diagnosis:
    """Gradient size for each layer, saturated and dead neurons, overfitting, and what drives it."""
    data = data_for(model, data)
    training = checked_examples(model, data)[0]
    test = (
        checked_examples(model, data.test)[0] if isinstance(data, Dataset) and data.test else None
    )
    return diagnosis.diagnose(model, training, test, is_classification(data, training.targets))


def compare(
    data: Any = "mnist",
    variants: Mapping[str, dict[str, Any]] | list[str] | None = None,
    *,
    pair: Sequence[Any] | None = None,
    seeds: int = 5,
    preset: str | None = None,
    engine: str | None = None,
    **baseline: Any,
) -> Comparison:
    """Try remedies against a baseline over several seeds, and say which differences are only noise.

    `variants` picks remedies by name, or gives your own: {"wide": {"hidden": [64, 64]}}. The other
    settings are the baseline's, as for `fit`.
    """
    experiment = Experiment(
        data if isinstance(data, Dataset) else load_data(data), preset, baseline, seeds, engine
    )
    with counting("Comparing", 100) as bar:
        names = None if pair is None else list(map(str, pair))
        for state in experiment.steps(names, variants):
            if isinstance(state, float | int):
                bar.update(round(100 * state) - bar.n)
    assert isinstance(state, Comparison)
    return state
