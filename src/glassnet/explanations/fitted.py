"""A trained network together with the story of its training."""

from dataclasses import dataclass
from typing import Any

from glassnet.explanations.evaluation import Evaluation
from glassnet.models.network import Network
from glassnet.training.history import History


@dataclass
class Fitted:
    model: Network
    settings: dict[str, Any]
    history: History
    evaluation: Evaluation | None  # on the test examples, which had no say in the training
