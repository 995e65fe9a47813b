"""What would help? Each remedy is tried over several seeds, against a baseline."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from glassnet.core.tape import Array
from glassnet.data.dataset import Dataset
from glassnet.errors import GlassnetError, look_up, needed_for, require_whole
from glassnet.explanations.evaluation import outputs_for
from glassnet.models.network import Network
from glassnet.training import metrics
from glassnet.training.feeds import ExampleFeed
from glassnet.training.presets import Settings, design
from glassnet.training.trainer import DivergedError, Trainer

FEWEST_EXAMPLES = 50
BASELINE_SHARE = 0.1  # of the progress bar
FALSE_ALARMS = 0.05  # the chance that any of the comparisons calls mere noise a difference


@dataclass
class Variant:
    name: str
    change: str
    scores: list[float]  # accuracy or R² on the test set, for each seed
    pair_errors: list[int]  # test examples of the pair that were taken for each other
    score_verdict: str = ""  # "better", "worse" or "noise"
    pair_verdict: str = ""


@dataclass
class Comparison:
    data: str
    score_name: str
    pair: list[str] | None
    pair_was_given: bool
    seeds: int
    variants: list[Variant]  # the baseline first


class Experiment:
    """The baseline learns from part of the training data, so that there is more to be had.

    Another part is kept aside to find the confused pair. The test set is only ever scored.
    """

    def __init__(
        self, data: Dataset, preset: str | None, settings: Settings, seeds: int, engine: str | None
    ) -> None:
        require_whole("The number of seeds", seeds, 2, 100)
        if not data.test or len(data.train) < FEWEST_EXAMPLES:
            raise GlassnetError(
                f"An experiment needs a test set and at least {FEWEST_EXAMPLES} training examples."
            )
        self.data = data
        self.test = data.test
        self.preset = preset
        self.seeds = seeds
        self.engine = engine
        order = np.random.default_rng(0).permutation(len(data.train))
        self.aside, self.pool = np.split(order, [min(5000, len(order) // 6)])
        self.some = self.pool[: min(10_000, len(self.pool) // 2)]
        self.settings = {name: value for name, value in settings.items() if value is not None}

    def trainer(self, rows: Array, changes: Settings, seed: int) -> Trainer:
        data = Dataset(self.data.train.take(rows), None, self.data.about)
        # Defaults depend on the amount of data, and have to stay the baseline's.
        usual = Dataset(self.data.train.take(self.some), None, self.data.about)
        plan = design(
            usual, self.preset, **self.settings | changes | {"seed": seed, "validation": 0}
        )
        return Trainer(
            plan.network, ExampleFeed(plan.network, data, plan.recipe), plan.recipe, self.engine
        )

    def remedies(self, pair: list[int] | None) -> dict[str, tuple[str, Array, Settings]]:
        """By name: what changes in words, the training rows, and the changed settings."""
        base = self.trainer(self.some, {}, 0)
        assert isinstance(base.model, Network)
        hidden = [len(x.bias) for x in base.model.layers[:-1]]
        epochs = -(-base.total_steps // base.feed.steps_per_epoch)
        rest = self.pool[len(self.some) :]
        rate = base.recipe.peak_rate
        hard = rest[np.isin(self.data.train.targets[rest], pair)] if pair else rest[:0]
        wider = [4 * n for n in hidden or [4]]
        deeper = [*hidden, (hidden or [16])[-1]]
        found: dict[str, tuple[str, Array, Settings]] = {
            "baseline": (f"{len(self.some):,} examples, {epochs} epochs", self.some, {}),
            "more data": (f"{len(self.pool):,} examples", self.pool, {"epochs": epochs}),
            "more hard cases": (
                f"{len(hard):,} more of the pair",
                np.concatenate([self.some, hard]),
                {"epochs": epochs},
            ),
            "augmentation": ("pictures slightly distorted", self.some, {"augment": 0.4}),
            "longer training": (f"{4 * epochs} epochs", self.some, {"epochs": 4 * epochs}),
            "lower rate": (f"rate {rate / 4:g}", self.some, {"rate": rate / 4}),
            "more neurons": (f"hidden {','.join(map(str, wider))}", self.some, {"hidden": wider}),
            "another layer": (
                f"hidden {','.join(map(str, deeper))}",
                self.some,
                {"hidden": deeper},
            ),
        }
        unfit = {
            "more hard cases": not pair or len(self.data.classes or ()) < 3,
            "augmentation": "image" not in self.data.about,
        }
        return {name: remedy for name, remedy in found.items() if not unfit.get(name)}

    def steps(
        self,
        pair: list[str] | None = None,
        variants: Mapping[str, Settings] | list[str] | None = None,
    ) -> Iterator[float | Comparison]:
        """Yields the share that is done after each short slice of work, and at last the result.

        `variants` is a list of remedies by name, or your own changes of settings by name.
        """
        classes = self.data.classes or []
        if pair is not None and (len(set(pair)) != 2 or not classes):
            raise GlassnetError("A pair is two different classes, such as 4,9.")
        places = [
            look_up("class", str(name), {c: i for i, c in enumerate(classes)})
            for name in pair or []
        ]
        own = {
            name: (", ".join(f"{k} {v}" for k, v in changes.items()), self.some, changes)
            for name, changes in (variants.items() if isinstance(variants, Mapping) else ())
        }
        for _, rows, changes in own.values():
            self.trainer(rows, changes, 0)  # a mistake in one is reported before any training
        baselines = yield from self._trained(self.some, {}, 0, BASELINE_SHARE)
        if classes and not places:
            aside = self.data.train.take(self.aside)
            counts = sum(
                metrics.confusion_matrix(outputs_for(x, aside), aside.targets, len(classes))
                for x in baselines
            )
            both_ways = np.triu(np.add(counts, np.transpose(counts)) + 1, 1)
            places = list(divmod(int(both_ways.argmax()), len(classes)))

        known = self.remedies(places)
        chosen = (
            known
            if variants is None
            else own or {name: look_up("remedy", name, known) for name in variants}
        )
        results = [self._scored("baseline", known["baseline"][0], baselines, places)]
        chosen.pop("baseline", None)
        for number, (name, (change, rows, changes)) in enumerate(chosen.items()):
            share = (1 - BASELINE_SHARE) / len(chosen)
            models = yield from self._trained(rows, changes, BASELINE_SHARE + number * share, share)
            variant = self._scored(name, change, models, places)
            variant.score_verdict = _verdict(variant.scores, results[0].scores, len(chosen))
            variant.pair_verdict = (
                _verdict(results[0].pair_errors, variant.pair_errors, len(chosen)) if places else ""
            )
            results.append(variant)
        names = [classes[i] for i in places] or None
        yield Comparison(
            data=self.data.about.get("name", ""),
            score_name="accuracy" if classes else "R²",
            pair=names,
            pair_was_given=pair is not None,
            seeds=self.seeds,
            variants=results,
        )

    def _trained(
        self, rows: Array, changes: Settings, done: float, share: float
    ) -> Generator[float, None, list[Any]]:
        """A model for each seed. This is `share` of the whole experiment, after `done` of it."""
        models = []
        for seed in range(self.seeds):
            trainer = self.trainer(rows, changes, seed)
            with suppress(DivergedError):  # blowing up is a result too: it is scored as it was left
                while not trainer.finished:
                    trainer.advance()
                    yield done + share * (seed + trainer.steps / trainer.total_steps) / self.seeds
            models.append(trainer.model)
        return models

    def _scored(self, name: str, change: str, models: list[Network], pair: list[int]) -> Variant:
        variant = Variant(name, change, [], [])
        targets = self.test.targets
        for outputs in (outputs_for(model, self.test) for model in models):
            variant.scores.append(
                (metrics.accuracy if pair else metrics.r_squared)(outputs, targets)
            )
            if pair:
                matrix = metrics.confusion_matrix(outputs, targets, len(self.data.classes or ()))
                variant.pair_errors.append(int(matrix[pair, pair[::-1]].sum()))
        return variant


def _verdict(higher_is_better: list[Any], other: list[Any], comparisons: int) -> str:
    """Welch's t-test over the seeds, made stricter by the number of comparisons (Bonferroni)."""
    with needed_for("Comparing"):
        from scipy.special import stdtr

    a = np.asarray(higher_is_better, float)
    b = np.asarray(other, float)
    spreads = np.array([a.var(ddof=1), b.var(ddof=1)]) / len(a) + 1e-12
    gap = a.mean() - b.mean()
    freedom = (len(a) - 1) * spreads.sum() ** 2 / (spreads**2).sum()
    chance = 2 * stdtr(freedom, -abs(gap) / np.sqrt(spreads.sum()))
    return "noise" if not chance * comparisons < FALSE_ALARMS else "better" if gap > 0 else "worse"
