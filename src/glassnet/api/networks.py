"""Questions to ask of a trained network."""

from typing import Any

from glassnet.api import display as display  # results show themselves in notebooks
from glassnet.core.module import Module
from glassnet.data.dataset import Dataset
from glassnet.data.sources import BUILT_IN, load_data
from glassnet.errors import GlassnetError, require_whole
from glassnet.explanations.decision import Decision, follow
from glassnet.explanations.evaluation import Evaluation, evaluate_classes, evaluate_values
from glassnet.models.network import Network
from glassnet.training.feeds import checked_examples, is_classification


def data_for(model: Module, data: Any = None) -> Any:
    """Data as this model needs it. By default, the built-in set that the model was trained on."""
    about = getattr(model, "about", {})
    if data is None and about.get("name") not in BUILT_IN:
        raise GlassnetError("Say which data to use: this model was not trained on a built-in set.")
    if data is None:
        return load_data(about["name"], **about.get("options", {}))
    return data if isinstance(data, Dataset | tuple | list) else load_data(data)


def evaluate(model: Module, data: Any = None) -> Evaluation:
    """Accuracy, confusions and worst mistakes (or R²), on a data set's test part or on (inputs, targets)."""
    data = data_for(model, data)
    is_set = isinstance(data, Dataset)
    examples, _ = checked_examples(model, data.test or data.train if is_set else data)
    about = data.about if is_set else getattr(model, "about", {})
    measure = evaluate_classes if is_classification(data, examples.targets) else evaluate_values
    return measure(model, examples, about)


def explain(
    model: Network, x: Any, target: Any = None, weight: tuple[int, int, int] | None = None
) -> Decision:
    """Follow one input layer by layer to the answer, and back as gradients.

    `x` is an input, or the number of a test example in the model's built-in data set. `weight` is
    the (layer, neuron, input) whose chain rule is spelt out.
    """
    if isinstance(x, int):
        examples = data_for(model).test
        require_whole("The number of a test example", x, 0, len(examples) - 1)
        x, answer = examples[x]
        target = answer if target is None else target
    return follow(model, x, target, weight)
