"""A training loop written by hand: as it is, under gn.compile, and in eager PyTorch.

Everyone starts from the same weights, and takes the same batches of MNIST with ReLU layers,
cross-entropy and AdamW. "Own code" is gn.train with an activation of one's own, and "Promised" is
the same with gn.compile around it. The last column is how far the compiled weights end from the plain ones.

    python benchmarks/hand_loop.py                    the standard rows
    python benchmarks/hand_loop.py 784-100-50-10:16   any shape and batch
"""

import argparse
from itertools import pairwise

import numpy as np
import torch
from timing import best_of, print_table

import glassnet as gn

STANDARD = ["784-16-16-10:32", "784-64-64-10:32", "784-256-128-10:32", "20-32-32-10:32"]
STEPS, RATE = 400, 0.001


def step(net, optimizer, x, y):
    cost, gradients = gn.value_and_grad(lambda net: gn.cross_entropy(net(x), y))(net)
    optimizer.step(net, gradients)
    return cost


def with_glassnet(sizes, batches, step):
    net, optimizer = gn.Network(sizes, "relu"), gn.AdamW(rate=RATE)

    def run(batches=batches):
        for x, y in batches:
            step(net, optimizer, x, y)
        return net

    return run


def with_the_trainer(sizes, batches, curve):
    """The same steps through gn.train, with ReLU as an activation of one's own."""
    data = tuple(np.concatenate(part) for part in zip(*batches, strict=True))
    settings = {"rate": RATE, "batch": len(batches[0][0]), "validation": 0, "epochs": 1000}
    trainer = gn.trainer(gn.Network(sizes, curve, output="softmax"), data, **settings)
    return lambda: trainer.run(len(batches))


def own_relu(z):
    return gn.where(z <= 0, 0, z)


def with_pytorch(sizes, batches):
    model = gn.to_torch(gn.Network(sizes, "relu"))[:-1]
    optimizer = torch.optim.AdamW(model.parameters(), lr=RATE, weight_decay=0)
    batches = [(torch.from_numpy(x), torch.from_numpy(y)) for x, y in batches]

    def run():
        for x, y in batches:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()

    return run


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", default=STANDARD)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    train, rows = gn.load_data("mnist").train, []
    for case in options.cases:
        shape, batch = case.split(":")
        sizes = [int(size) for size in shape.split("-")]
        pixels = np.linspace(0, 783, sizes[0]).astype(int)
        batches = [
            (train.inputs[a:b, pixels].copy(), train.targets[a:b].astype(np.int64) % sizes[-1])
            for a, b in pairwise(range(0, min(60_001, int(batch) * STEPS + 1), int(batch)))
        ]
        plain, fast = (with_glassnet(sizes, batches, f) for f in (step, gn.compile(step)))
        pairs = zip(
            *(run(batches[:20]).parameters().values() for run in (plain, fast)), strict=True
        )
        apart = max(np.abs(a - b).max() for a, b in pairs)
        jobs = {"plain": plain, "compiled": fast, "PyTorch": with_pytorch(sizes, batches)}
        jobs["own"] = with_the_trainer(sizes, batches, own_relu)
        jobs["promised"] = with_the_trainer(sizes, batches, gn.compile(own_relu))
        times = [t / len(batches) * 1e6 for t in best_of(jobs, options.rounds).values()]
        theirs = times.pop(2)
        ours = [f"{t:.0f} ({theirs / t:.2f})" for t in times]
        rows.append([shape, batch, f"{theirs:.0f}", *ours, f"{apart:.0e}"])
    columns = ["Network", "Batch", "PyTorch", "Plain", "Compiled", "Own code", "Promised", "Apart"]
    print_table("Microseconds for one step, and speed against PyTorch", columns, rows)


if __name__ == "__main__":
    main()
