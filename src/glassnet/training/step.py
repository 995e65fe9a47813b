"""One step of learning: forward, cost, backpropagation, gradient descent. It serves every model."""

from dataclasses import dataclass, field
from typing import Any

from glassnet.core.grad import value_and_grad
from glassnet.core.modes import in_mode
from glassnet.core.module import Module
from glassnet.core.tape import taping
from glassnet.core.tensor import Tensor, as_tensor
from glassnet.engines.captured import pause
from glassnet.errors import GlassnetError
from glassnet.models.outputs import curve_in
from glassnet.nn.costs import Cost
from glassnet.training.feeds import Feed
from glassnet.training.optimizers import Optimizer


@dataclass
class Lesson:
    """What is learnt, from what, and how."""

    model: Module
    feed: Feed
    cost: Cost
    optimizer: Optimizer
    freeze: tuple[str, ...]
    never_reached: set[str] | None = field(default=None, init=False)  # by any gradient so far

    def learn(self, rows: Tensor, key: Tensor) -> Any:
        """`rows` says which examples to learn from, and `key` decides the random numbers."""
        backpropagated = value_and_grad(self.cost_of, freeze=self.freeze)
        with in_mode(is_training=True, key=key):
            inputs, targets = self.feed.fetch(rows)  # the next examples
            cost, gradients = backpropagated(self.model, inputs, targets)  # forward, cost, and back
            self.optimizer.step(self.model, gradients)  # gradient descent
        self.note_unreached(gradients.unreached)
        return cost

    def cost_of(self, model: Module, inputs: Tensor, targets: Tensor) -> Tensor:
        outputs = model(inputs)
        return pause(self.judge(outputs, targets))  # an engine may know the rest by heart

    def judge(self, outputs: Tensor, targets: Tensor) -> Tensor:
        cost = self.cost(outputs, targets)
        if cost is None or (cost := as_tensor(cost)).size != 1:
            raise GlassnetError("A cost must calculate one number from the output tensor.")
        return cost.reshape(()) if cost.shape else cost

    def check(self, given: dict[str, Tensor]) -> dict[str, Tensor]:
        """The cost of some examples, without learning from them."""
        with in_mode(is_training=False, key=given["key"]), taping():
            inputs, targets = self.feed.fetch(given["rows"])
            cost = self.judge(outputs := self.model(inputs), targets)
        return (
            {"cost": cost, "outputs": curve_in(self.cost)(outputs)}
            if self.feed.score_name
            else {"cost": cost}
        )

    def note_unreached(self, names: tuple[str, ...]) -> None:
        self.never_reached = (
            set(names) if self.never_reached is None else self.never_reached & set(names)
        )
