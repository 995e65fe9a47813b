"""A network's answers for new pictures and table rows."""

from dataclasses import dataclass, field
from typing import Any

from glassnet.core.tape import Array
from glassnet.data.dataset import Examples
from glassnet.explanations.evaluation import as_image, class_names, in_own_units, outputs_for
from glassnet.models.network import Network, last_activation
from glassnet.nn.activations import softmax
from glassnet.training.metrics import chosen_classes


@dataclass(slots=True)
class Prediction:
    input: str
    label: str | float | None  # None if the input could not be read
    probabilities: Array | None = None  # in the order of the classes
    seen: Array | None = None  # the picture as the network got it
    error: str | None = None


@dataclass
class Predictions:
    classes: list[str] | None
    are_probabilities: bool
    predictions: list[Prediction] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tables: list[Any] = field(default_factory=list, repr=False)  # each gives a table's rows

    @property
    def labels(self) -> list[str | float | None]:
        return [prediction.label for prediction in self.predictions]


def no_predictions(network: Network) -> Predictions:
    outputs = len(network.layers[-1].bias) if "classes" not in network.about else 0
    classes = (
        None if network.about.get("predicts") == "values" else class_names(network.about, outputs)
    )
    return Predictions(classes, last_activation(network) is softmax)


def answers(
    network: Network, examples: Examples, names: list[str], keep_pictures: bool
) -> list[Prediction]:
    outputs = outputs_for(network, examples)
    classes = no_predictions(network).classes
    if classes is None:
        values = in_own_units(outputs, network.about)
        return [
            Prediction(name, x[0] if len(x) == 1 else x)
            for name, x in zip(names, values.tolist(), strict=True)
        ]
    return [
        Prediction(
            name,
            classes[chosen],
            outputs[i],
            as_image(examples[i][0], network.about) if keep_pictures else None,
        )
        for i, (name, chosen) in enumerate(
            zip(names, chosen_classes(outputs).tolist(), strict=True)
        )
    ]
