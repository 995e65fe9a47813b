"""Ready-made settings for training language models."""

from typing import Any

from glassnet.training.optimizers import AdamW, Muon

Settings = dict[str, Any]
SHAPE_SETTINGS = ("family", "tokens", "vocabulary", "blocks", "width", "heads")

TEXT_PRESETS: dict[str, Settings] = {
    # Llama's shape, at the size that gets furthest in a few seconds
    "default": {
        "family": "llama",
        "blocks": 3,
        "width": 96,
        "heads": 3,
        "context": 64,
        "steps": 500,
        "batch": 20,
        "optimizer": Muon(),
        "rate": 0.02,
        "schedule": "plateau",
    },
    # the recipe that nanoGPT gives for a CPU
    "nanogpt": {
        "family": "gpt2",
        "blocks": 4,
        "width": 128,
        "heads": 4,
        "context": 64,
        "steps": 2000,
        "batch": 12,
        "optimizer": AdamW(betas=(0.9, 0.99)),
        "rate": 1e-3,
        "schedule": "cosine",
        "warmup": 100,
        "final_share": 0.1,
        "weight_decay": 0.1,
        "clip": 1.0,
    },
}
FINE_TUNING: Settings = {
    "context": 128,
    "steps": 60,
    "batch": 4,
    "optimizer": AdamW(betas=(0.9, 0.99)),
    "rate": 1e-4,
    "schedule": "linear",
    "warmup": 5,
    "clip": 1.0,
}
MOST_PASSES = 20  # over a short text, by default; after that it is only being learnt by heart
