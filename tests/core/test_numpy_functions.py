"""NumPy's functions give NumPy's values on tensors, and gradients that match finite differences."""

import numpy as np
import pytest
from helpers import assert_same, check_gradients, run_on

import glassnet as gn

CALLS = """
np.dot(x, y.T); np.dot(x[0], y[0]); x.dot(c.swapaxes(1, 2)); np.dot(2, x); np.outer(x, y[0]); np.tensordot(c, x)
np.tensordot(c, y, ([2], [1])); np.einsum('ij,kj->ik', x, y); np.einsum('bij,ij', c, x); np.einsum('...j,ij->...i', c, y)
np.einsum('ii->i', x[:, :3]); np.einsum('ij,ij,kj->', x, x, y); np.einsum('bij,bkj->kib', c, c[:1]); np.trace(x[:, :3])
np.transpose(c); np.transpose(c, (1, 0, 2)); c.transpose(2, 0, 1); np.moveaxis(c, 0, -1); np.swapaxes(c, 0, 1)
np.stack([x, y]); np.stack([x, np.ones((3, 4)), y], axis=-1); np.stack([*x, *y]); np.hstack([x, y]); np.vstack([x[0], y])
np.split(x, 2, axis=1)[1]; np.split(x, [1, 2])[2]; np.array_split(x, 2)[0]; np.concatenate([x, y], None)
np.var(x); x.var(0, ddof=1); np.std(c, axis=(0, 2), keepdims=True); x.std(-1); np.prod(x, 1); x.prod(); np.sum(c, axis=-1)
np.pad(x, 1); np.pad(x, ((0, 2), (1, 0)), constant_values=3); np.pad(x, 2, 'reflect'); np.pad(x, (1, 2), mode='edge')
np.squeeze(x[None, :, None]); x[:1].squeeze(0); np.expand_dims(x, (0, -1)); x.flatten(); x.T.ravel(); np.reshape(x, (2, -1))
np.cumsum(x); x.cumsum(1); np.cumsum(c, axis=0); np.cumprod(x, -1); np.diff(x); np.diff(x, 2, axis=0); np.sort(x, 0)
np.tril(x); np.triu(c, 1); np.tril(x, -1); np.diag(x[0]); np.diag(x, 1); c.diagonal(0, 1, 2); np.flip(x); np.flip(c, 1)
np.linalg.norm(x); np.linalg.norm(x, axis=1, keepdims=True); np.linalg.norm(x[0], 1); np.linalg.norm(x, np.inf, 0); np.linalg.norm(x[0], 3)
np.roll(x, 1, 1); np.tile(x, (2, 1)); np.repeat(x, 2, axis=0); np.take(x, [0, 0, 2], axis=1); np.rot90(x)
np.take_along_axis(x, np.argsort(y, 1), 1); np.broadcast_to(x, (2, 3, 4)); x[np.arange(3), y.argmax(1)]; x[y > 0]
np.log1p(x * x); np.expm1(x); np.logaddexp(x, y); np.log2(x * x); np.log10(x * x); np.exp2(x); np.tan(x / 3); np.sinh(x); np.cosh(x)
np.sign(x) * y; x % 0.7; x // 0.7 * y; np.clip(x, y - 1, y + 1); x.clip(0); np.square(x); np.power(abs(x), y); np.zeros_like(x) + y
x.clip(min=0); np.clip(x, a_min=-1, a_max=y * y); np.trace(c, 1); x.flatten('F'); x.reshape(4, 3, order='F'); x * ((x < 0) + (y < 0))
np.hypot(x, y[0]); np.append(x, y); np.column_stack([x, y[:, 0]]); np.where(np.logical_and(x > 0, y > 0), x, y); c[1, (y[0] > 0) * 1 + 1, ::2]; c[..., np.argmax(y, 1)]
"""
CALLS = [call.strip() for call in CALLS.strip().replace("\n", ";").split(";")]


def case(call, dtype):
    def function(x, y, c):
        return eval(call) + 0 * (x.sum() + y.sum() + c.sum())

    rng = np.random.default_rng(0)
    return function, *(
        rng.normal(size=shape).astype(dtype) for shape in [(3, 4), (3, 4), (2, 3, 4)]
    )


@pytest.mark.parametrize("call", CALLS)
def test_a_function(call):
    function, *arrays = case(call, np.float64)
    found = run_on("numpy", function, *arrays)["result"]
    assert_same({call: found}, {call: np.asarray(function(*arrays))}, 1e-12)
    check_gradients(function, *arrays)


@pytest.mark.parametrize("call", CALLS[::3])
def test_a_function_when_compiled(call):
    function, *arrays = case(call, np.float32)
    both = gn.value_and_grad(lambda arrays: (function(*arrays) ** 2).sum())
    fast = gn.compile(both)
    for scale in (1, -2):
        (cost, slopes), (expected, theirs) = (f([scale * x for x in arrays]) for f in (fast, both))
        assert_same(dict(enumerate([cost, *slopes])), dict(enumerate([expected, *theirs])), 1e-4)


def test_tiny_numbers_keep_their_precision():
    seen = gn.trace(lambda x: np.stack([np.log1p(x), np.expm1(x)]), [1e-10])
    np.testing.assert_allclose(seen["output"], 1e-10, rtol=1e-6)


def test_softmax_along_any_axis():
    x = np.random.default_rng(0).normal(size=(3, 4))
    np.testing.assert_allclose(gn.softmax(x, axis=0), np.exp(x) / np.exp(x).sum(0), rtol=1e-5)
    np.testing.assert_allclose(gn.log_softmax(x, 0), x - np.log(np.exp(x).sum(0)), atol=1e-5)
