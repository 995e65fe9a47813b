"""Random array programs, as Python source that runs on NumPy arrays and on tensors alike.

`check(seed, engines)` compares a program's values with plain NumPy's, its gradients with finite
differences, and each engine with the `numpy` one. For a long run, give a range of seeds:

    python tests/programs.py 0 20000 [ENGINE]
"""

import sys
import traceback

import numpy as np
from helpers import assert_same, run_on
from scipy.special import erf, expit

SIZES = [1, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 65, 130]
MOST_NUMBERS = 150_000
CURVES = [
    "-{}",
    "np.exp(np.tanh({}))",
    "np.log(1 + {} ** 2)",
    "np.sqrt(1 + abs({}))",
    "np.tanh({})",
    "expit({})",
    "erf({})",
    "np.sin({})",
    "np.cos({})",
    "{} * 1",
    "0.5 - {}",
    "np.maximum({}, 0.1)",
]
PAIRS = [
    "{} + {}",
    "{} - {}",
    "{} * {}",
    "{} / (2 + np.sin({}))",
    "np.where({0} < 0.2, {1}, {0})",
    "np.where({0} >= -0.3, {0}, 2 * {1})",
    "({0} > 0.1).astype({1}.dtype) * {1}",
    "np.minimum({}, {} + 0.3)",
    "({0} == {0}.max()) * {1}",
]


def functions(source):
    namespace = {"np": np, "erf": erf, "expit": expit}
    exec(source, namespace)
    return namespace["program"]


class Writer:
    """Adds one line at a time, and runs it on NumPy to learn its shape."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.values = {"np": np, "erf": erf, "expit": expit}
        self.inputs, self.lines, self.names = {}, [], []
        self.names.append(self.new_input(self.shape()))

    def one_of(self, choices):
        return choices[self.rng.integers(len(choices))]

    def shape(self, rank=None):
        rank = self.one_of([0, 1, 1, 2, 2, 2, 2, 3, 3, 4]) if rank is None else rank
        return tuple(self.one_of(SIZES[: None if rank < 3 else 15]) for _ in range(rank))

    def new_input(self, shape):
        """It may lie in memory backwards, by columns or with gaps."""
        name, array = f"x{len(self.inputs)}", np.asarray(self.rng.normal(size=shape))
        self.inputs[name] = array, self.one_of(["plain"] * 7 + ["columns", "gaps", "backwards"])
        self.values[name] = array
        return name

    def partner(self, shape):
        """An earlier value of this shape, or a new input that broadcasts with it."""
        same = [name for name in self.names if np.shape(self.values[name]) == shape]
        if same and self.rng.random() < 0.3:
            return self.one_of(same)
        lengths = [self.one_of([n, n, 1] if n > 1 else [1, self.one_of(SIZES)]) for n in shape]
        start = self.one_of([0, 0, 0, self.rng.integers(len(shape) + 1)])
        return self.new_input((*self.shape(self.one_of([0] * 7 + [1])), *lengths)[start:])

    def ids(self, length, shape=None):
        shape = shape or self.one_of([(1,), (1,), (2,), (5,), (17,), (2, 1), (1, 3)])
        return str(self.rng.integers(-length, length, shape).tolist())

    def slice(self, length):
        start = self.rng.integers(length)
        stop = self.rng.integers(start, length) + 1
        return self.one_of(
            [":", ":", f"{start}:{stop}", f"{start}:", "::2", "::-1", f"{start}::-3"]
        )

    def index(self, shape):
        kind = self.one_of(["plain", "plain", "rows", "one list", "lists", "mask"])
        parts = [self.one_of([self.slice(n)] * 3 + [str(self.rng.integers(-n, n))]) for n in shape]
        axis = self.rng.integers(len(shape))
        if kind == "rows":
            return self.ids(shape[0])
        if kind == "one list":
            parts[axis] = self.ids(shape[axis])
        if kind == "lists":
            size = self.one_of([1, 3, 9])
            for place in {axis, self.rng.integers(len(shape))}:
                parts[place] = self.ids(shape[place], self.one_of([(size,), (size, 1), (1,)]))
        if kind == "mask":
            mask = self.rng.random(shape[axis]) < 0.6
            mask[self.rng.integers(len(mask))] = True
            parts[axis] = f"np.array({mask.tolist()})"
        if self.rng.random() < 0.2:
            parts.insert(self.rng.integers(len(parts) + 1), "None")
        if self.rng.random() < 0.2:
            parts[0] = "..."
        return ", ".join(parts)

    # Each kind of line takes a value's name and shape, and gives the source of the next value.

    def curve(self, x, shape):
        return self.one_of(CURVES).format(x)

    def pair(self, x, shape):
        return self.one_of(PAIRS).format(*self.rng.permutation([x, self.partner(shape)]))

    def reduction(self, x, shape):
        axes = tuple(axis for axis in range(len(shape)) if self.rng.random() < 0.4)
        axis = self.one_of([axes or None, -1 if shape else None])
        name = self.one_of(["sum", "sum", "max", "min", "mean"])
        reduced = f"{x}.{name}({axis}, keepdims={self.one_of([True, False])})"
        return self.one_of([reduced, reduced, f"{x} - {x}.{name}({axis}, keepdims=True)"])

    def product(self, x, shape):
        stack = self.one_of([(), (), shape[:-2], (1,), (2, *[1] * len(shape[:-2]))])
        other = self.one_of(SIZES)
        if self.rng.random() < 0.3:
            return f"{self.new_input((*stack, other, shape[-min(2, len(shape))]))} @ {x}"
        if self.rng.random() < 0.4:
            return f"{x} @ {self.new_input((*stack, other, shape[-1]))}.mT"
        return f"{x} @ {self.new_input(self.one_of([(*stack, shape[-1], other), shape[-1:]]))}"

    def view(self, x, shape):
        first, second = self.rng.integers(len(shape), size=2)
        return self.one_of(
            [
                f"{x}.T",
                f"{x}.swapaxes({first}, {second})",
                f"{x}.reshape(-1)",
                f"{x}.reshape({shape[first]}, -1)",
                f"{x}.reshape(-1, 1, {shape[first]})",
            ]
        )

    def pick(self, x, shape):
        return f"{x}[{self.index(shape)}]"

    def join(self, x, shape):
        axis = int(self.rng.integers(len(shape)))
        other = self.new_input((*shape[:axis], self.one_of(SIZES), *shape[axis + 1 :]))
        return f"np.concatenate([{', '.join(self.rng.choice([x, other], 2))}, {x}], axis={axis})"

    def assignment(self, x, shape):
        index = self.index(shape)
        window = np.shape(eval(f"{x}[{index}]", self.values))
        part = self.new_input(self.one_of([window, window[-1:], ()]))
        return f"{x} * 2; THIS[{index}] = {part}"

    def add_line(self):
        x = self.one_of([self.names[-1]] * 4 + [self.one_of(self.names)])
        shape = np.shape(self.values[x])
        kinds = [self.curve, self.pair, self.pair, self.reduction]
        if shape:
            kinds += [self.product, self.view, self.pick, self.pick, self.join, self.assignment]
        name = f"v{len(self.lines)}"
        line = f"{name} = {self.one_of(kinds)(x, shape)}".replace("THIS", name)
        exec(line, self.values)
        if 0 < np.size(self.values[name]) <= MOST_NUMBERS and np.ndim(self.values[name]) < 6:
            self.lines.append(line)
            self.names.append(name)

    def program(self):
        length = self.one_of([1, 2, 2, 2, 3, 3, 3, 4, 6])
        while len(self.lines) < length:
            try:
                self.add_line()
            except (IndexError, ValueError):  # NumPy itself refuses this line
                continue
        body = "".join(f"    {line}\n" for line in [*self.lines, f"return {self.names[-1]}"])
        return f"def program({', '.join(self.inputs)}):\n{body}"

    def arrays(self, dtype):
        found = []
        for array, order in self.inputs.values():
            array = array.astype(dtype, order="F" if order == "columns" else "C")
            if array.ndim and order == "gaps":
                array = np.repeat(array, 2, -1)[..., ::2]
            if array.ndim and order == "backwards":
                array = array[::-1].copy()[::-1]
            found.append(array)
        return found


def check(seed, engines=("numba",)):
    writer = Writer(seed)
    source = writer.program()
    program, wide = functions(source), writer.arrays(np.float64)
    try:
        exact = run_on("numpy", program, *wide)
        assert_same({"result": exact["result"]}, {"result": np.asarray(program(*wide))}, 1e-12)
        mix = np.random.default_rng(1).normal(size=exact["result"].shape)
        for i, array in enumerate(wide):
            direction = np.random.default_rng(i).normal(size=array.shape)
            ahead, behind = (
                program(*wide[:i], array + h * direction, *wide[i + 1 :]) for h in (1e-9, -1e-9)
            )
            changes = (ahead - behind) * mix / 2e-9
            slope = (exact[f"d x{i}"] * direction).sum()
            rounding = 1e-4 * (1 + np.abs(changes).sum()) + 1e-6 * np.abs(ahead).sum()
            assert abs(slope - changes.sum()) <= rounding, f"d x{i}: {slope}, {changes.sum()}"

        arrays = wide if seed % 8 == 0 else writer.arrays(np.float32)
        expected = run_on("numpy", program, *arrays)
        for engine in engines:
            found = run_on(engine, program, *arrays)
            assert found.keys() == expected.keys()
            for name in found.keys() - {"number"}:
                # An engine may be as far from the exact answer as NumPy's own rounding allows.
                own = np.abs(expected[name] - exact[name]).max()
                tolerance = (
                    1e-10 if seed % 8 == 0 else 1e-4 + 10 * own / max(1, np.abs(exact[name]).max())
                )
                assert_same({name: found[name]}, {name: exact[name]}, tolerance)
    except Exception as error:
        shapes = {name: (x.shape, order) for name, (x, order) in writer.inputs.items()}
        error.add_note(f"Seed {seed}, inputs {shapes}\n{source}")
        raise


if __name__ == "__main__":
    first, last = map(int, sys.argv[1:3])
    failed = 0
    for seed in range(first, last):
        try:
            check(seed, sys.argv[3:] or ["numba"])
        except Exception:
            failed += 1
            print(traceback.format_exc(-1), flush=True)
    print(
        f"Seeds {first} to {last - 1}: {last - first - failed} passed, {failed} failed", flush=True
    )
    sys.exit(failed > 0)
