"""Training a small GPT by character: nanoGPT's CPU recipe in glassnet and PyTorch, and our default.

python benchmarks/gpt_training.py TEXT_FILE            time a step
python benchmarks/gpt_training.py TEXT_FILE --whole    also train all three to the end
"""

import argparse
import math

import torch
import torch.nn.functional as F
from timing import best_of, limit_probes, print_table, seconds
from torch import nn

import glassnet as gn
from glassnet.api.language_training import TextTraining

WIDTH, HEADS, BLOCKS, CONTEXT, BATCH, STEPS, WARMUP = 128, 4, 4, 64, 12, 2000, 100
TIMED_STEPS = 20


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH, bias=False) for _ in range(2))
        sizes = [(WIDTH, 3 * WIDTH), (WIDTH, WIDTH), (WIDTH, 4 * WIDTH), (4 * WIDTH, WIDTH)]
        self.three, self.merge, self.up, self.down = (
            nn.Linear(*size, bias=False) for size in sizes
        )

    def forward(self, x):
        three = self.three(self.norms[0](x)).unflatten(-1, (3 * HEADS, -1)).transpose(1, 2)
        heads = F.scaled_dot_product_attention(*three.chunk(3, 1), is_causal=True)
        x = x + self.merge(heads.transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.norms[1](x))))


class GPT(nn.Module):
    def __init__(self, vocabulary):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(vocabulary, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.Sequential(
            *(Block() for _ in range(BLOCKS)), nn.LayerNorm(WIDTH, bias=False)
        )
        for name, weight in self.named_parameters():
            if weight.ndim == 2:
                adds = "merge" in name or "down" in name
                nn.init.normal_(weight, std=0.02 / math.sqrt(2 * BLOCKS if adds else 1))

    def forward(self, windows):
        logits = (
            self.blocks(self.tokens(windows[:, :-1]) + self.positions.weight) @ self.tokens.weight.T
        )
        return F.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())


def with_pytorch(feed, compiled=False):
    """Returns a function that takes steps, and one that gives the loss on the validation split."""
    torch.manual_seed(0)
    ids = torch.from_numpy(feed.ids).long()
    model = GPT(int(ids.max()) + 1)
    loss_of = torch.compile(model) if compiled else model
    groups = [
        {"params": [w for w in model.parameters() if w.ndim == n], "weight_decay": 0.1 * (n - 1)}
        for n in (1, 2)
    ]
    optimizer = torch.optim.AdamW(groups, 1e-3, betas=(0.9, 0.99))

    def share(step):
        cosine = 0.55 + 0.45 * math.cos(math.pi * (step - WARMUP) / (STEPS - WARMUP))
        return (step + 1) / (WARMUP + 1) if step < WARMUP else cosine

    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, share)

    def run(steps):
        for _ in range(steps):
            starts = torch.randint(feed.split - CONTEXT, (BATCH, 1))
            optimizer.zero_grad()
            loss_of(ids[starts + torch.arange(CONTEXT + 1)]).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()

    return run, torch.no_grad()(
        lambda: model(ids[feed.split :].unfold(0, CONTEXT + 1, CONTEXT)).item()
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("file")
    parser.add_argument("--whole", action="store_true")
    options = parser.parse_args()
    ours = TextTraining(options.file, None, None, "nanogpt", None, False, None, {}).run
    runs = {
        "glassnet": ours.run,
        "PyTorch": with_pytorch(ours.feed)[0],
        "torch.compile": with_pytorch(ours.feed, True)[0],
    }
    first = {name: seconds(lambda run=run: run(1)) for name, run in runs.items()}
    jobs = {name: lambda run=run: run(TIMED_STEPS) for name, run in runs.items()}
    times = best_of(jobs | {"limit": limit_probes()["arithmetic"]}, 10)
    limit = (
        times.pop("limit")
        * 3
        * gn.lm.size(ours.model).forward_flops
        * BATCH
        * CONTEXT
        * TIMED_STEPS
        / 1e12
    )
    rows = [
        [
            name,
            f"{t / TIMED_STEPS * 1e3:.1f}",
            f"{t / times['glassnet']:.2f}×",
            f"{limit / t:.0%}",
            f"{first[name]:.1f}",
        ]
        for name, t in times.items()
    ]
    print_table(
        "One step of nanoGPT's recipe",
        ["", "Milliseconds", "vs glassnet", "Share of arithmetic limit", "First step, s"],
        rows,
    )
    if options.whole:
        run, validation_loss = with_pytorch(ours.feed)
        results = {"nanoGPT's, in PyTorch": (seconds(lambda: run(STEPS)), validation_loss())}
        for name, preset in {
            "nanoGPT's, in glassnet": "nanogpt",
            "glassnet's default": None,
        }.items():
            result = gn.lm.train(options.file, preset=preset)
            results[name] = result.train_seconds, result.validation_loss
        rows = [[name, f"{time:.1f}", f"{loss:.3f}"] for name, (time, loss) in results.items()]
        print_table("Whole runs", ["Recipe", "Seconds", "Loss on the whole validation split"], rows)


if __name__ == "__main__":
    main()
