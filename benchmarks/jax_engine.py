"""The `jax` engine beside JAX written by hand: an MNIST epoch, and steps of nanoGPT's CPU recipe.

python benchmarks/jax_engine.py
"""

import jax
import jax.numpy as jnp
import numpy as np
from epoch import with_glassnet, with_jax
from timing import best_of, print_table

import glassnet as gn
from glassnet.api.language_training import TextTraining

STEPS = 20


def gpt_by_hand(trainer):
    weights = {
        name: jnp.asarray(x.T if "blocks" in name else x)
        for name, x in trainer.model.parameters().items()
    }
    state, ids = (
        [weights, *[jax.tree.map(jnp.zeros_like, weights)] * 2],
        jnp.asarray(trainer.feed.ids),
    )

    def norm(x, gain):
        x = x - x.mean(-1, keepdims=True)
        return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5) * gain

    def loss(w, windows):
        x = w["embedding.weight"][windows[:, :-1]] + w["position.weight"]
        for block in (f"blocks.{i}." for i in range(4)):
            h = norm(x, w[block + "attention_norm.gain"])
            q, k, v = (
                (h @ w[f"{block}attention.{n}.weight"]).reshape(12, 64, 4, 32)
                for n in ("query", "key", "value")
            )
            x += (
                jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape)
                @ w[block + "attention.merge.weight"]
            )
            h = norm(x, w[block + "feed_forward_norm.gain"]) @ w[block + "feed_forward.up.weight"]
            x += jax.nn.gelu(h, approximate=False) @ w[block + "feed_forward.down.weight"]
        scores = jax.nn.log_softmax(norm(x, w["final.gain"]) @ w["embedding.weight"].T)
        return -jnp.take_along_axis(scores, windows[:, 1:, None], -1).mean()

    @jax.jit
    def scan(state, starts, ids):
        def step(state, item):
            (w, mean, square), (rows, t) = state, item
            g = jax.grad(loss)(w, ids[rows[:, None] + jnp.arange(65)])
            shrink = jnp.minimum(1, 1 / jnp.sqrt(sum((x * x).sum() for x in g.values())))
            mean = {n: 0.9 * mean[n] + 0.1 * shrink * g[n] for n in w}
            square = {n: 0.99 * square[n] + 0.01 * (shrink * g[n]) ** 2 for n in w}
            move = {
                n: mean[n] / (1 - 0.9**t) / (jnp.sqrt(square[n] / (1 - 0.99**t)) + 1e-8) for n in w
            }
            return [
                {n: w[n] - 1e-3 * (move[n] + 0.1 * (w[n].ndim - 1) * w[n]) for n in w},
                mean,
                square,
            ], None

        return jax.lax.scan(step, state, (starts, jnp.arange(1.0, STEPS + 1)))[0]

    def run():
        state[:] = jax.block_until_ready(scan(state, trainer.feed.rows(0, STEPS), ids))

    return run


train = gn.load_data("mnist").train
x, y = train.inputs, np.eye(10, dtype=np.float32)[train.targets]
cases = {
    f"Digit network, an epoch at batch {batch}": {
        "engine": with_glassnet([784, 16, 16, 10], batch, x, y, "jax"),
        "hand": with_jax([784, 16, 16, 10], batch, x, y),
    }
    for batch in (1, 32, 128)
}
gpt = TextTraining(None, None, None, "nanogpt", None, False, "jax", {}).run
cases[f"Small GPT, {STEPS} steps"] = {"engine": lambda: gpt.run(STEPS), "hand": gpt_by_hand(gpt)}
results = {name: best_of(jobs, 6) for name, jobs in cases.items()}
rows = [
    [name, f"{t['engine']:.3f}", f"{t['hand']:.3f}", f"{t['engine'] / t['hand']:.2f}"]
    for name, t in results.items()
]
print_table("Seconds", ["", "jax engine", "JAX by hand", "Ratio"], rows)
