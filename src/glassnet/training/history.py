"""The record of a training run."""

from dataclasses import dataclass, field


@dataclass
class History:
    """One entry in each list for each epoch. The validation lists are empty without a split."""

    steps: list[int] = field(default_factory=list)  # taken in all, by the end of the epoch
    cost: list[float] = field(default_factory=list)  # the mean over the epoch's batches
    validation_cost: list[float] = field(default_factory=list)
    validation_accuracy: list[float] = field(default_factory=list)
    validation_r2: list[float] = field(default_factory=list)
    epoch_seconds: list[float] = field(default_factory=list)  # without compiling or validating
    interrupted: bool = False

    def forget_all_but(self, epochs: int) -> None:
        """Keep only the latest entries, in a run that has no end."""
        for entries in vars(self).values():
            if isinstance(entries, list):
                del entries[: max(0, len(entries) - epochs)]
