"""Checks that several test files use."""

import json
import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import ml_dtypes
import numpy as np

import glassnet as gn
from glassnet import engines
from glassnet.language.tokens import learn_tokenizer
from glassnet.storage.families import gpt2, llama
from glassnet.storage.pretrained import new_transformer


def value_and_gradients(function, tensors):
    """A function's result, and the gradients of a fixed random mix of it, by name."""

    def mixed(tensors):
        result = function(*tensors.values())
        return (result * np.random.default_rng(1).normal(size=result.shape)).sum(), result

    (number, result), gradients = gn.value_and_grad(mixed)(tensors)
    return {"result": result, "number": number} | {f"d {n}": g for n, g in gradients.items()}


def run_on(engine, function, *arrays):
    program = engines.program(lambda given: value_and_gradients(function, given), engine)
    return program({f"x{i}": array for i, array in enumerate(arrays)})


def check_gradients(function, *arrays):
    """Compare with central differences in float64, along a random direction for each input."""
    found = run_on("numpy", function, *arrays)
    for i, array in enumerate(arrays):
        direction = np.random.default_rng(i).normal(size=array.shape)
        ahead, behind = (
            run_on(
                "numpy", function, *arrays[:i], np.asarray(array + h * direction), *arrays[i + 1 :]
            )["number"]
            for h in (1e-6, -1e-6)
        )
        assert found[f"d x{i}"].shape == array.shape
        slope = (found[f"d x{i}"] * direction).sum()
        np.testing.assert_allclose(slope, (ahead - behind) / 2e-6, rtol=1e-5, atol=1e-7)


def assert_same(found, expected, tolerance=2e-5):
    """Equal up to rounding, measured against the largest number in each array."""
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        scale = max(1, float(np.abs(value[np.isfinite(value)]).max(initial=0)))
        assert found[name].shape == value.shape, name
        np.testing.assert_allclose(found[name], value, rtol=0, atol=tolerance * scale, err_msg=name)


def random_problem(sizes, count=64, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, sizes[0])), rng.integers(sizes[-1], size=count)


def command(*words, cwd=None, env=None, stdin=None):
    return subprocess.run(
        [sys.executable, "-m", "glassnet", *map(str, words)],
        cwd=cwd,
        env=os.environ | {"PYTHONIOENCODING": "utf-8"} | (env or {}),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )


def command_json(*words, **options):
    done = command(*words, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_refused(done, *phrases):
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    for phrase in phrases:
        assert phrase in done.stderr


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


# name: (function, shapes of its inputs). Between them they use every primitive that has a slope.
def _overwritten(x, part):
    x = x * 1
    x[1:, ::2] = part
    x[[0, 2], [1, 3]] = part[0]
    return x


OPERATIONS = {
    "add and subtract, broadcast": (lambda a, b, c: a + b - c, (3, 1, 5), (4, 5), ()),
    "multiply and divide": (lambda a, b: -a * b / (2 + b * b), (3, 19), (3, 1)),
    "exp, log, sqrt": (lambda x: gn.exp(x) + gn.log(1 + x**2) + gn.sqrt(2 + abs(x)), (37,)),
    "tanh, sigmoid, erf": (lambda x: gn.tanh(x) * gn.sigmoid(x) + gn.erf(x), (2, 21)),
    "sin and cos": (lambda x: gn.sin(x) * gn.cos(2 * x), (6,)),
    "powers": (lambda x, y: x**3 + (1 + x * x) ** -2 + (1 + x * x) ** y + 2**y, (5,), (5,)),
    "powers of negative numbers": (lambda x: x ** np.array([2, 3, 0, -1]), (5, 4)),
    "where": (lambda a, b: gn.where((a > b) & ~(a >= 1) | (b == 7), a, 2 * b), (4, 5), (5,)),
    "maximum and minimum": (lambda a, b: gn.maximum(a, b) * gn.minimum(a, 0.3), (9,), (9,)),
    "sums": (lambda x: x.sum(0) * x.sum((0, 2))[:, None] + x.mean() + x.sum(1)[0], (3, 4, 18)),
    "maxima": (lambda x: x.max(-1, keepdims=True) + x.max(0) + x.min(), (5, 23)),
    "matrix product": (lambda a, b: a @ b, (7, 5), (5, 3)),
    "stacked product": (lambda a, b: a @ b.mT, (2, 3, 4, 5), (3, 6, 5)),
    "vector products": (lambda v, m: (v @ m) @ (m.T @ v), (4,), (4, 6)),
    "reshape and transpose": (lambda x: x.swapaxes(0, 1).reshape(4, -1).T * 2, (3, 4, 5)),
    "slices": (lambda x: x[1, None, ::-2] * x[..., -1][:3] + x[::-1][0, :3], (4, 5)),
    "assignment": (_overwritten, (3, 4), (2, 2)),
    "concatenate": (lambda a, b: gn.concatenate([a, b, a * 2], -1), (2, 3), (2, 5)),
    "rows picked twice": (lambda x: x[[[2, 0], [2, -1]]], (4, 20)),
    "NumPy's own functions": (lambda x: np.maximum(x, 0) + np.clip(np.tanh(x), -0.5, 0.5), (8,)),
    "softmax": (lambda x: gn.softmax(x) + gn.log_softmax(x), (3, 40)),
    "cross-entropy": (lambda z: gn.cross_entropy(gn.softmax(z) * 1, [2, 0, 1]), (3, 4)),
    "cross-entropy of scores": (lambda z: gn.softmax_cross_entropy(z, [2, 0, 1]), (3, 4)),
    "binary cross-entropy": (
        lambda z: gn.binary_cross_entropy(gn.sigmoid(z) * 1, [2, 0, 1]),
        (3, 4),
    ),
    "binary cross-entropy of scores": (lambda z: gn.sigmoid_cross_entropy(z, [2, 0, 1]), (3, 4)),
    "quadratic": (lambda a: gn.quadratic(a, [2, 0, 1]), (3, 4)),
}


def operation(name, dtype):
    function, *shapes = OPERATIONS[name]
    rng = np.random.default_rng(0)
    return function, *(np.asarray(rng.normal(size=shape), dtype) for shape in shapes)


TEXT = "Was the bank flooded? The river rose, and the bank was flooded. Grüße aus Łódź!\n" * 40


def tiny_model(family="llama", tokens="bpe", context=48, **config):
    """A language model with large random weights, so that every part of it matters."""
    tokenizer = learn_tokenizer(TEXT, tokens, 300)
    base = (gpt2 if family == "gpt2" else llama).new_config(len(tokenizer), context, 32, 2, 4, 48)
    kinds = {
        "bert": {"architectures": ["BertForMaskedLM"]},
        "qwen3": {"head_dim": 6, "num_key_value_heads": 2},
    }
    return new_transformer(
        base | {"model_type": family} | kinds.get(family, {}) | config, tokenizer, 0, 0.3
    )


def narrowed(model):
    """A copy with its matrices in bfloat16."""
    return model.with_parameters(
        lambda x: gn.Parameter(x, ml_dtypes.bfloat16 if x.ndim == 2 else x.dtype)
    )


@contextmanager
def running_lab(*options, env=None):
    """The address of a lab on a free port, and its process."""
    words = [
        sys.executable,
        "-m",
        "glassnet",
        "lab",
        "--no-browser",
        "--json",
        "--port",
        "0",
        *map(str, options),
    ]
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=os.environ | (env or {})) as process:
        try:
            yield json.loads(process.stdout.readline())["url"], process
        finally:
            process.kill()


def ask_lab(url, action, body=None, visitor="a", **headers):
    """The status and the answer, after waiting for any model to load."""
    address = urlsplit(url)
    data = body if isinstance(body, bytes) else json.dumps(body or {})
    while True:
        with closing(HTTPConnection(address.netloc, timeout=120)) as connection:
            connection.request(
                "POST",
                f"/api/{action}?{address.query}",
                data,
                {"X-Visitor": visitor.ljust(16, "-"), **headers},
            )
            reply = connection.getresponse()
            answer = json.load(reply) if "json" in reply.headers["Content-Type"] else reply.read()
        if not isinstance(answer, dict) or "wait" not in answer:
            return reply.status, answer
        time.sleep(0.05)
