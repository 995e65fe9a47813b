"""Questions to ask of a trained network."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from glassnet.api import display as display  # results show themselves in notebooks
from glassnet.api.inputs import (
    about_of,
    class_places,
    data_for,
    example_shape,
    read_inputs,
    refuse_stray,
)
from glassnet.core.arrays import finite_numbers
from glassnet.core.module import Module
from glassnet.core.tape import Array
from glassnet.core.tensor import Tensor
from glassnet.data.dataset import Dataset
from glassnet.data.sources import as_dataset
from glassnet.encoded import Encoded
from glassnet.errors import GlassnetError, require_whole
from glassnet.explanations import diagnosis
from glassnet.explanations.decision import Decision, follow
from glassnet.explanations.evaluation import (
    Evaluation,
    classes_of,
    evaluate_classes,
    evaluate_values,
)
from glassnet.explanations.experiment import Comparison, Experiment
from glassnet.explanations.route import require_network
from glassnet.render.progress import counting
from glassnet.training.feeds import checked_examples, is_classification, tried


def _classifies(model: Module, data: Any, targets: Array) -> bool:
    """Bare targets are what the model was trained to predict, even where they look otherwise."""
    learnt = about_of(model).get("predicts")
    if learnt and not isinstance(data, Dataset):
        return bool(learnt == "classes")
    return is_classification(data, targets)


def evaluate(model: Module, data: Any = None, *stray: Any, **options: Any) -> Evaluation:
    """Accuracy, confusions and worst mistakes (or R²), on a data set's test part or on (inputs, targets)."""
    refuse_stray("evaluate", stray)
    is_new = not isinstance(data, Dataset)
    data = data_for(model, data, **options)
    is_set = isinstance(data, Dataset)
    examples, _ = checked_examples(model, data.test or data.train if is_set else data)
    about = data.about if is_set else about_of(model)
    measure = evaluate_classes if _classifies(model, data, examples.targets) else evaluate_values
    result = measure(model, examples, about)
    result.notes = about.get("notes", []) if is_set and is_new else []
    return result


def explain(
    model: Module,
    x: Any,
    target: Any = None,
    weight: tuple[int, int, int] | None = None,
    *,
    row: int = 1,
    raw: bool = False,
    header: bool | None = None,
    decimal: str | None = None,
) -> Decision:
    """Follow one input layer by layer to the answer, and back as gradients.

    `x` is an input, a picture file, a table (with its `row`, from 1), or the number of a test
    example in the model's built-in data set. `weight` is the (layer, neuron, input) whose chain
    rule is spelt out.
    """
    about = about_of(model)
    require_network(model)
    is_encoded = isinstance(x, Encoded | Tensor)
    if isinstance(x, int | np.integer) and (
        "built_in" in about or example_shape(model) not in ((), (1,))
    ):
        examples = data_for(model).test
        require_whole("The number of a test example", x, 0, len(examples) - 1)
        x, answer = examples[x]
        target = answer if target is None else target
    elif not is_encoded:
        examples, table = read_inputs(model, x, raw, header=header, decimal=decimal)
        if table is None and len(examples) > 1:
            raise GlassnetError(f"Give one example, not a batch of {len(examples):,}.")
        require_whole("The row", row, 1, len(examples))
        x = examples[row - 1][0]
    if target is not None and "target_scale" in about and not is_encoded:
        mean, spread = about["target_scale"]
        target = (finite_numbers("target", target, float) - mean) / spread
    elif (
        isinstance(target, str)
        and classes_of(model, tried(model, model.accept(x)[None]).shape[-1]) is None
    ):
        target = finite_numbers("target", target, float)
    elif isinstance(target, str) or (np.isscalar(target) and not is_encoded):
        target = class_places(target, about)
    return follow(model, x, target, weight)


def diagnose(model: Module, data: Any = None) -> diagnosis.Diagnosis:
    """Gradient size for each layer, saturated and dead neurons, overfitting, and what drives it."""
    data = data_for(model, data)
    training = checked_examples(model, data)[0]
    test = (
        checked_examples(model, data.test)[0] if isinstance(data, Dataset) and data.test else None
    )
    return diagnosis.diagnose(model, training, test, _classifies(model, data, training.targets))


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
    data = as_dataset(data, baseline)
    experiment = Experiment(data, preset, baseline, seeds, engine)
    with counting("Comparing", 100) as bar:
        names = None if pair is None else list(map(str, pair))
        for state in experiment.steps(names, variants):
            if isinstance(state, float | int):
                bar.update(round(100 * state) - bar.n)
    assert isinstance(state, Comparison)
    return state
