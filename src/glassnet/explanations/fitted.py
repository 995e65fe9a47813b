"""A trained model together with the story of its training."""

from dataclasses import dataclass
from typing import Any

from glassnet.explanations.diagnosis import Diagnosis
from glassnet.explanations.evaluation import Evaluation
from glassnet.models.network import Network
from glassnet.models.transformer import Transformer
from glassnet.training.history import History


@dataclass
class Fitted:
    model: Network
    settings: dict[str, Any]
    history: History
    evaluation: Evaluation | None  # on the test examples, which had no say in the training
    diagnosis: Diagnosis


@dataclass
class Checkpoint:
    """How a language model was doing at one point of its training."""

    step: int
    loss: float
    validation_loss: float | None
    sample: str


@dataclass
class FittedLanguageModel:
    model: Transformer
    settings: dict[str, Any]
    history: History
    checks: list[Checkpoint]
    finished: bool

    @property
    def validation_loss(self) -> float | None:
        return self.history.validation_cost[-1] if self.history.validation_cost else None

    @property
    def train_seconds(self) -> float:
        return sum(self.history.epoch_seconds)
