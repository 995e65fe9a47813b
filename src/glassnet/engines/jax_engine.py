"""The `jax` engine: the tape's primitives, mapped one to one to JAX's, and compiled by XLA."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import NamedSharding, PartitionSpec

from glassnet.core.randomness import scramble
from glassnet.core.tape import Array, Node
from glassnet.engines.capture import Graph
from glassnet.engines.captured import PLANS_KEPT, CapturedProgram
from glassnet.engines.cluster import guarded
from glassnet.engines.program import Arguments, Function, Prefix


def _scatter(x: Any, ids: Any, rows: Any, axis: int, add: bool) -> Any:
    place = x.at[(*[slice(None)] * axis, ids)]
    return place.add(rows) if add else place.set(rows)


PRIMITIVES: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(jnp, name)
        for name in "add subtract multiply divide negative exp log sqrt tanh sin cos less less_equal equal where".split()
    },
    "logistic": jax.lax.logistic,
    "erf": jax.lax.erf,
    "floor_divide": jnp.floor_divide,
    "remainder": jnp.remainder,
    "copy": lambda x: x,
    "shortcut": lambda exact, *_: exact,
    "cast": lambda x, dtype: x.astype(dtype),
    "identity": lambda x: x,
    "stop_gradient": lambda x: x,
    "noise": lambda key, place: (
        scramble(key.astype("uint32"), place.astype("uint32"), np.uint32).astype("float32") / 2**24
    ),
    "total": lambda x, axes: x.sum(axes, x.dtype, keepdims=True),
    "largest": lambda x, axes: x.max(axes, keepdims=True),
    # At its usual precision a GPU would round.
    "matmul": lambda a, b: jnp.matmul(a, b.astype(a.dtype), precision="highest"),
    "reshape": lambda x, shape: x.reshape(shape),
    "transpose": lambda x, order: x.transpose(order),
    "stretch": jnp.broadcast_to,
    "take_slice": lambda x, slices: x[slices],
    "update_slice": lambda x, part, slices: x.at[slices].set(part),
    "gather": lambda x, ids, axis: x[(*[slice(None)] * axis, ids)],
    "scatter": _scatter,
}


class OnDevice:
    """An argument that stays on the device between calls. `np.asarray` fetches it."""

    def __init__(self, array: Array) -> None:
        self.shape, self.dtype, self.strides = array.shape, array.dtype, array.strides
        with jax.enable_x64(array.dtype.itemsize == 8):
            self.value = jnp.array(array)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.array(self.value, dtype)


def _step(node: Node, inputs: list[Any], errors: list[Exception]) -> Any:
    primitive = node.primitive
    assert primitive
    if primitive.name in PRIMITIVES:
        return PRIMITIVES[primitive.name](*inputs, **node.options)

    def on_the_host(*arrays: Any) -> Array:
        """An edit runs in Python. JAX would bury its error, so that is raised after the run."""
        try:
            return np.asarray(primitive.compute(*map(np.asarray, arrays), **node.options))
        except Exception as error:
            errors.append(error)
            return np.zeros(node.shape, node.dtype)

    return jax.pure_callback(on_the_host, jax.ShapeDtypeStruct(node.shape, node.dtype), *inputs)


_executables: dict[Hashable, Any] = {}


def _compiled(lowered: Any) -> Any:
    """Weights are inputs, so a later plan for a model of the same shape needs no compiling."""
    key = (lowered.as_text(), lowered.in_tree, lowered.out_tree)
    _executables[key] = executable = _executables.pop(key, None) or lowered.compile()
    if len(_executables) > 2 * PLANS_KEPT:
        del _executables[next(iter(_executables))]
    return executable


class JaxPlan:
    """With `split`, every device gets a part of that argument's axis and a whole copy of the rest.

    XLA then works out the communication, which comes to adding up the devices' gradients.
    """

    def __init__(
        self, graph: Graph, arguments: Arguments, held: Mapping[str, Any], split: Mapping[str, int]
    ) -> None:
        self._graph, self._held = graph, held
        arguments = {**arguments, **held}
        self._errors: list[Exception] = []
        self._written = [name for name in graph.results if name in arguments]
        self._wide = any(x.dtype.itemsize == 8 for x in [*graph.nodes, *graph.arguments.values()])
        devices = jax.devices() if split else jax.local_devices()[:1]
        mesh = jax.sharding.Mesh(np.array(devices), ("examples",))
        self._whole = NamedSharding(mesh, PartitionSpec())
        self._shardings = dict.fromkeys(arguments, self._whole) | {
            name: NamedSharding(mesh, PartitionSpec(*[None] * axis, "examples"))
            for name, axis in split.items()
            if graph.arguments[name].shape[axis] % len(devices) == 0
        }
        sources = [x for node in graph.nodes for x in node.inputs] + list(graph.results.values())
        arrays = {id(x.array): x.array for x in sources if x.array is not None and x.array.size > 1}
        self._places = {key: place for place, key in enumerate(arrays)}
        with jax.enable_x64(self._wide):
            self._constants = [self._put(array, self._whole) for array in arrays.values()]
            run = jax.jit(self._repeated, donate_argnums=0, out_shardings=self._whole)
            self._lowered = run.lower(*self._inputs(arguments), np.int32(1))
            calls_python = any(repr(node.primitive) not in PRIMITIVES for node in graph.nodes)
            self._run = self._lowered.compile() if calls_python else _compiled(self._lowered)

    def _put(self, array: Any, sharding: Any) -> Any:
        if isinstance(array, OnDevice):
            return jax.device_put(array.value, sharding)
        return jax.make_array_from_callback(array.shape, sharding, lambda part: array[part])

    def _inputs(self, arguments: Arguments) -> tuple[dict[str, Any], dict[str, Any], list[Any]]:
        given = {name: self._put(value, self._shardings[name]) for name, value in arguments.items()}
        return {name: given.pop(name) for name in self._written}, given, self._constants

    def _once(self, given: dict[str, Any], constants: list[Any]) -> dict[str, Any]:
        values = {node: given[name] for name, node in self._graph.arguments.items()}

        def value(node: Node) -> Any:
            if node.array is None:
                return values[node]
            place = self._places.get(id(node.array))
            return jnp.asarray(node.array) if place is None else constants[place]

        for node in self._graph.nodes:
            values[node] = _step(node, [value(x) for x in node.inputs], self._errors)
        return {name: value(node) for name, node in self._graph.results.items()}

    def _repeated(
        self, state: dict[str, Any], given: dict[str, Any], constants: list[Any], repeat: Any
    ) -> Any:
        blank = {
            name: jnp.zeros(node.shape, node.dtype) for name, node in self._graph.results.items()
        }
        return jax.lax.fori_loop(
            0, repeat, lambda _, last: self._once(last | given, constants), blank | state
        )

    def __call__(self, arguments: Arguments, repeat: int) -> dict[str, Array]:
        arguments = {**arguments, **self._held}
        with jax.enable_x64(self._wide), guarded():
            results = jax.block_until_ready(self._run(*self._inputs(arguments), np.int32(repeat)))
            if self._errors:
                first, self._errors[:] = self._errors[0], []
                raise first
            for name in self._written:
                target: Any = arguments[name]
                if isinstance(target, OnDevice):
                    target.value = results.pop(name)
                else:
                    target[...] = results.pop(name).addressable_data(0)
            return {name: np.array(value.addressable_data(0)) for name, value in results.items()}

    def source(self) -> str:
        return str(self._lowered.as_text())


class JaxProgram(CapturedProgram):
    def __init__(
        self, function: Function, afresh: bool, steady: bool, split: Mapping[str, int]
    ) -> None:
        def build(graph: Graph, arguments: Arguments, held: Mapping[str, Array]) -> JaxPlan:
            stay = {
                name: OnDevice(x)
                for name, x in held.items()
                if steady and name not in graph.results
            }
            return JaxPlan(graph, arguments, {**held, **stay}, split)

        super().__init__(function, build, afresh, steady)

    def _fixed(self, arguments: Arguments) -> Arguments:
        """XLA compiles for fixed sizes. Where spare rows do no harm, lengths go up in powers of two."""
        return {
            name: x.array[: max(256, 1 << (x.length - 1).bit_length()) if x.spare else x.length]
            if isinstance(x, Prefix)
            else x
            for name, x in arguments.items()
        }

    def agree(self, number: int) -> int:
        if jax.process_count() == 1:
            return number
        with guarded():
            return int(multihost_utils.broadcast_one_to_all(np.int32(number)))
