"""One step of learning: forward, cost, backpropagation, update. Engines compile this function."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from glassnet.core.gradients import backpropagate
from glassnet.core.layout import scatter
from glassnet.core.module import Module
from glassnet.core.randomness import random_key
from glassnet.core.tape import Tape, active_tape, using
from glassnet.core.tensor import Tensor
from glassnet.errors import GlassnetError, unknown
from glassnet.nn.activations import activation_name
from glassnet.nn.costs import Cost
from glassnet.training.feeds import Feed
from glassnet.training.optimizers import clipped
from glassnet.training.recipe import Recipe

Tensors = dict[str, Tensor]


@dataclass
class Lesson:
    """What is learnt, from what, and how.

    Its functions take and return tensors by name. A weight goes by its own name, and what the
    optimizer remembers about it by that name with "/mean" or the like. Names with @ are the loop's.
    """

    model: Module
    feed: Feed
    cost: Cost
    recipe: Recipe

    def trainable(self) -> list[str]:
        names = list(self.model.parameters())
        for pattern in self.recipe.freeze:
            if not any(fnmatchcase(name, pattern) for name in names):
                raise unknown("parameter", pattern, names)
        free = [n for n in names if not any(fnmatchcase(n, p) for p in self.recipe.freeze)]
        if not free:
            raise GlassnetError("There is nothing to train: the model has no unfrozen parameter.")
        return free

    def forward(self, given: Tensors, rows: Tensor) -> tuple[Tensor, Tensor]:
        inputs, targets = self.feed.fetch(rows)
        outputs = self.model.bound(lambda name, _: given[name])(inputs)
        cost = self.cost(outputs, targets)
        if not isinstance(cost, Tensor) or cost.size != 1:
            raise GlassnetError("A cost must calculate one number from the output tensor.")
        return outputs, cost.reshape(()).astype(self.model.dtype)

    def check(self, given: Tensors) -> Tensors:
        """The cost of some examples, without learning from them."""
        outputs, cost = self.forward(given, given["@rows"])
        return {"cost": cost, "outputs": outputs} if self.feed.score_name else {"cost": cost}

    def learn(self, given: Tensors) -> Tensors:
        """Take the step that "@now" points to in the tables of rows, keys and rates."""
        now = given["@now"]
        weights = {name: given[name] for name in self.trainable()}
        tape = active_tape.get() or Tape()
        with using(active_tape, tape), random_key(given["@keys"][now]):
            _, cost = self.forward(given, given["@rows"][now])

        gradients = backpropagate(tape, cost, weights)
        if stuck := [name for name in weights if name not in gradients]:
            raise self._no_gradient(stuck)
        if self.recipe.clip:
            gradients = clipped(gradients, self.recipe.clip)

        new = {"@now": now + 1, "@costs": scatter(given["@costs"], now, cost, axis=0, add=False)}
        rate, *factors = given["@rates"][now]
        rule = self.recipe.rule
        for name, weight in weights.items():
            memory = {key: given[f"{name}/{key}"] for key in rule.remembers(name, weight.shape)}
            direction = rule.direction(gradients[name], memory, *factors)
            if self.recipe.weight_decay and not name.endswith(("bias", "gain")):
                direction = direction + self.recipe.weight_decay * weight
            new[name] = weight - rate * direction
            new |= {f"{name}/{key}": value for key, value in memory.items()}
        return new

    def _no_gradient(self, names: list[str]) -> GlassnetError:
        curves = [value for _, _, field, value in self.model.fields() if field == "activation"]
        if "step" in map(activation_name, curves):
            why = (
                "The step activation is flat on both sides of its jump, so a small change in a weight "
                "changes nothing, and there is no downhill to follow. Use sigmoid, a smooth step."
            )
        else:
            why = (
                "Either the output does not depend on it, or the way there leads through a "
                "comparison, np.asarray or float(), which have no slope. To leave it as it is, "
                "list it in `freeze`."
            )
        return GlassnetError(f"No gradient reaches {', '.join(names[:4])}. {why}")
