"""`--preset best` beside the same recipe in PyTorch, and tables beside scikit-learn's MLP.

python benchmarks/own_data.py best
python benchmarks/own_data.py penguins.csv:species titanic.csv:Survived
"""

import sys
import warnings

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.neural_network import MLPClassifier, MLPRegressor
from timing import print_table, seconds
from torch import nn

import glassnet as gn
from glassnet.training.augment import distortions
from glassnet.training.presets import design


def best_in_pytorch(data):
    plan = design(data, "best")
    recipe, feed = plan.recipe, gn.trainer(plan.network, data, **vars(plan.recipe)).feed
    images, labels = (
        torch.tensor(data.train.inputs[feed.training]),
        torch.tensor(data.train.targets[feed.training]).long(),
    )
    model = nn.Sequential(
        nn.Linear(784, 512), nn.SiLU(), nn.Linear(512, 256), nn.SiLU(), nn.Linear(256, 10)
    )
    groups = [
        {
            "params": [w for w in model.parameters() if w.ndim == n],
            "weight_decay": recipe.weight_decay * (n - 1),
        }
        for n in (1, 2)
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    total = recipe.total_steps(feed.steps_per_epoch)
    rates = iter(recipe.rates(np.arange(total), total).tolist())
    moves = torch.tensor(np.stack(distortions(28, 28)[::-1], axis=-1) / 13.5).flatten(1)
    still = F.affine_grid(torch.eye(2, 3)[None], (1, 1, 28, 28), align_corners=True).flatten()

    def train():
        for _ in range(recipe.epochs):
            for rows in torch.randperm(len(images)).split(recipe.batch):
                grid = torch.addmm(still, 2 * torch.rand(len(rows), len(moves)) - 1, moves).view(
                    -1, 28, 28, 2
                )
                x = F.grid_sample(
                    images[rows].view(-1, 1, 28, 28),
                    grid,
                    padding_mode="border",
                    align_corners=True,
                )
                rate = next(rates)
                for group in optimizer.param_groups:
                    group["lr"] = rate
                optimizer.zero_grad()
                F.cross_entropy(model(x.flatten(1)), labels[rows]).backward()
                optimizer.step()

    return seconds(train), np.mean(
        model(torch.tensor(data.test.inputs)).argmax(1).numpy() == data.test.targets
    )


def best():
    data = gn.load_data("mnist")
    ours = gn.fit(data, "best")
    results = {
        "glassnet": (sum(ours.history.epoch_seconds), ours.evaluation.accuracy),
        "PyTorch": best_in_pytorch(data),
    }
    rows = [[name, f"{time:.1f}", f"{score:.2%}"] for name, (time, score) in results.items()]
    print_table("--preset best", ["", "Seconds of training", "Test accuracy"], rows)


def table(case):
    """Both get the same scaled arrays and the same five splits."""
    path, _, target = case.rpartition(":")
    results = []
    for seed in range(5):
        data = gn.load_data(path, target=target, seed=seed)
        ours, theirs = (
            gn.fit(data, seed=seed),
            (MLPClassifier if data.classes else MLPRegressor)(random_state=seed),
        )
        with warnings.catch_warnings(action="ignore"):
            time = seconds(lambda: theirs.fit(data.train.inputs, data.train.targets.ravel()))  # noqa: B023
        score = ours.evaluation.accuracy if data.classes else ours.evaluation.r2
        results.append(
            [
                score,
                theirs.score(data.test.inputs, data.test.targets),
                sum(ours.history.epoch_seconds),
                time,
            ]
        )
    return [
        f"{data.about['name']}, {target}",
        *(f"{mean:.3f}" for mean in np.mean(results, axis=0)),
    ]


if __name__ == "__main__":
    if "best" in sys.argv:
        best()
    if rows := [table(case) for case in sys.argv[1:] if case != "best"]:
        print_table(
            "Mean of five seeds",
            ["Table", "glassnet's score", "scikit-learn's", "glassnet's seconds", "scikit-learn's"],
            rows,
        )
