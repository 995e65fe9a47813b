"""One MNIST epoch in glassnet, JAX, PyTorch, scikit-learn and hand-written NumPy.

Everyone gets the same float32 arrays, sigmoid layers, plain gradient descent and a new shuffle
each epoch. All use the quadratic cost, except scikit-learn, which has only its own.

    python benchmarks/epoch.py                    the standard rows
    python benchmarks/epoch.py 784-100-10:50      any shape and batch
"""

import argparse
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import torch
from sklearn.neural_network import MLPClassifier
from timing import best_of, print_table, seconds

import glassnet as gn

RATE = 0.5
STANDARD = [
    *(f"784-16-16-10:{batch}" for batch in (1, 10, 32, 128)),
    *(f"784-256-128-10:{batch}" for batch in (32, 128)),
]
rng = np.random.default_rng(0)


def starting_weights(sizes):
    return [(layer.weight.T.copy(), layer.bias) for layer in gn.Network(sizes, "sigmoid").layers]


def with_glassnet(sizes, batch, x, y, engine=None):
    settings = {"optimizer": "sgd", "rate": RATE, "batch": batch, "validation": 0, "epochs": 1000}
    trainer = gn.trainer(gn.Network(sizes, "sigmoid"), (x, y), engine=engine, **settings)
    return lambda: trainer.run(trainer.feed.steps_per_epoch)


def with_jax(sizes, batch, x, y):
    x, y = jnp.asarray(x), jnp.asarray(y)
    state = [jax.tree.map(jnp.asarray, starting_weights(sizes))]

    def cost(layers, a, target):
        for weight, bias in layers:
            a = jax.nn.sigmoid(a @ weight + bias)
        return ((a - target) ** 2).sum(-1).mean()

    @jax.jit
    def scan(layers, order, x, y):
        def step(layers, rows):
            gradients = jax.grad(cost)(layers, x[rows], y[rows])
            return jax.tree.map(lambda w, g: w - RATE * g, layers, gradients), None

        return jax.lax.scan(step, layers, order)[0]

    def epoch():
        order = rng.permutation(len(x))[: len(x) // batch * batch].reshape(-1, batch)
        state[0] = jax.block_until_ready(scan(state[0], order.astype(np.int32), x, y))

    return epoch


def with_pytorch(sizes, batch, x, y):
    x, y = torch.from_numpy(x), torch.from_numpy(y)
    parts = [
        part for n, m in pairwise(sizes) for part in (torch.nn.Linear(n, m), torch.nn.Sigmoid())
    ]
    model = torch.nn.Sequential(*parts)
    optimizer = torch.optim.SGD(model.parameters(), lr=RATE)

    def epoch():
        for rows in torch.randperm(len(x)).split(batch):
            optimizer.zero_grad()
            ((model(x[rows]) - y[rows]) ** 2).sum(-1).mean().backward()
            optimizer.step()

    return epoch


def with_scikit_learn(sizes, batch, x, y):
    model = MLPClassifier(
        sizes[1:-1],
        "logistic",
        solver="sgd",
        alpha=0,
        batch_size=batch,
        learning_rate_init=RATE,
        momentum=0,
    )
    labels = y.argmax(1)
    return lambda: model.partial_fit(x, labels, classes=np.arange(10))


def with_numpy(sizes, batch, x, y):
    layers = starting_weights(sizes)

    @np.errstate(over="ignore")
    def epoch():
        order = rng.permutation(len(x))
        for start in range(0, len(x), batch):
            rows = order[start : start + batch]
            outputs = [x[rows]]
            for weight, bias in layers:
                outputs.append(1 / (1 + np.exp(-(outputs[-1] @ weight + bias))))
            error = (outputs[-1] - y[rows]) * (2 * RATE / len(rows))
            for index, (weight, bias) in reversed(list(enumerate(layers))):
                delta = error * outputs[index + 1] * (1 - outputs[index + 1])
                if index:
                    error = delta @ weight.T
                weight -= outputs[index].T @ delta
                bias -= delta.sum(0)

    return epoch


CONTESTANTS = {
    "glassnet": with_glassnet,
    "JAX": with_jax,
    "NumPy": with_numpy,
    "scikit-learn": with_scikit_learn,
    "PyTorch": with_pytorch,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", default=STANDARD)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    train = gn.load_data("mnist").train
    x, y = train.inputs, np.eye(10, dtype=np.float32)[train.targets]
    rows = []
    for case in options.cases:
        shape, batch = case.split(":")
        sizes = [int(size) for size in shape.split("-")]
        jobs = {name: make(sizes, int(batch), x, y) for name, make in CONTESTANTS.items()}
        first = seconds(jobs["glassnet"])
        best = best_of(jobs, options.rounds)
        ours, *peers = best.values()
        ratios = [f"{min(peers) / ours:.2f}×", f"{best['PyTorch'] / ours:.1f}×"]
        rows.append(
            [
                shape,
                batch,
                *(f"{t:.3f}" for t in best.values()),
                *ratios,
                f"{max(0, first - ours):.2f}",
            ]
        )
    columns = ["Network", "Batch", *CONTESTANTS, "vs fastest peer", "vs PyTorch", "Compiling"]
    print_table("Seconds for one epoch of 60,000 examples", columns, rows)


if __name__ == "__main__":
    main()
