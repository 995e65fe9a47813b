"""A vector type for Numba, so that kernels say outright what runs side by side.

Left to itself the compiler vectorises some loops and not others. Here a `Vector` is one or a few
of the processor's wide registers, and a `@word` is a function that kernels can call on them.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partialmethod
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from glassnet.engines.compiled.machine import AVX512, LANES

F = TypeVar("F", bound=Callable[..., Any])
BIT, BYTE, INT32, INT64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))
ELEMENTS = {
    "float32": ir.FloatType(),
    "float64": ir.DoubleType(),
    "float16": ir.HalfType(),
    "int8": BYTE,
    "uint8": BYTE,
    "int32": INT32,
    "uint32": INT32,
    "int64": INT64,
    "uint16": ir.IntType(16),
    "bfloat16": ir.IntType(16),
    "bool": BIT,
}


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, element: str, lanes: int = LANES) -> None:
        self.element, self.lanes = element, lanes
        self.llvm = ir.VectorType(ELEMENTS[element], lanes)
        super().__init__(name=f"{element}x{lanes}")


@register_model(Vector)
class _InRegisters(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


# What kernel source may mention: `float32` is one vector's worth, `float32_x4` four.
VOCABULARY: dict[str, Any] = {name: Vector(name) for name in ELEMENTS}
VOCABULARY |= {f"{name}_x{n}": Vector(name, n * LANES) for name in ELEMENTS for n in (1, 2, 4)}


class Lanes:
    """A vector while code is being generated: Python's operators on it emit instructions."""

    def __init__(self, builder: Any, value: Any, element: str) -> None:
        self.builder, self.value, self.element = builder, value, element
        self.count: int = value.type.count
        self.is_float = element.startswith("float")

    def like(self, number: Lanes | float) -> Lanes:
        """A number in every lane."""
        if isinstance(number, Lanes):
            return number
        return Lanes(self.builder, self.value.type([number] * self.count), self.element)

    def _arithmetic(self, for_floats: str, for_whole: str, other: Lanes | float) -> Lanes:
        emit = getattr(self.builder, for_floats if self.is_float else for_whole)
        return Lanes(self.builder, emit(self.value, self.like(other).value), self.element)

    def _compare(self, relation: str, other: Lanes | float) -> Lanes:
        emit = self.builder.fcmp_ordered if self.is_float else self.builder.icmp_signed
        return Lanes(self.builder, emit(relation, self.value, self.like(other).value), "bool")

    __add__ = partialmethod(_arithmetic, "fadd", "add")
    __sub__ = partialmethod(_arithmetic, "fsub", "sub")
    __mul__ = partialmethod(_arithmetic, "fmul", "mul")
    __truediv__ = partialmethod(_arithmetic, "fdiv", "sdiv")
    __and__ = partialmethod(_arithmetic, "", "and_")
    __xor__ = partialmethod(_arithmetic, "", "xor")
    __lshift__ = partialmethod(_arithmetic, "", "shl")
    __lt__ = partialmethod(_compare, "<")
    __le__ = partialmethod(_compare, "<=")
    __gt__ = partialmethod(_compare, ">")
    equals = partialmethod(_compare, "==")

    def __rshift__(self, bits: int) -> Lanes:
        return self._arithmetic("", "lshr" if self.element[0] == "u" else "ashr", bits)

    def __neg__(self) -> Lanes:
        return self * -1

    def choose(self, yes: Lanes, no: Lanes) -> Lanes:
        return Lanes(
            self.builder, self.builder.select(self.value, yes.value, no.value), yes.element
        )

    def convert(self, instruction: str, element: str) -> Lanes:
        target = Vector(element, self.count).llvm
        return Lanes(self.builder, getattr(self.builder, instruction)(self.value, target), element)

    def shuffle(self, other: Lanes, picks: list[int]) -> Lanes:
        """Pick lanes by number from the two vectors laid end to end."""
        order = ir.VectorType(INT32, len(picks))(picks)
        return Lanes(
            self.builder, self.builder.shuffle_vector(self.value, other.value, order), self.element
        )

    def call(self, name: str, *others: Lanes) -> Lanes:
        values = [x.value for x in (self, *others)]
        result = intrinsic(
            self.builder, f"{name}.{_suffix(self.value.type)}", self.value.type, *values
        )
        return Lanes(self.builder, result, self.element)


def _suffix(vector: Any) -> str:
    return f"v{vector.count}{vector.element.intrinsic_name}"


def intrinsic(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(builder.module.declare_intrinsic(f"llvm.{name}", (), kind), arguments)


def word(emit: F) -> F:
    """Let kernels call `emit(builder, *arguments)` as `emit(*arguments)`; it is always inlined."""

    def run(builder: Any, kinds: Any, values: Any) -> Any:
        def unwrap(kind: Any, value: Any) -> Any:
            if isinstance(kind, Vector):
                return Lanes(builder, value, kind.element)
            return kind.instance_type if isinstance(kind, types.TypeRef) else value

        return emit(builder, *map(unwrap, kinds, values))

    @cache
    def result_type(kinds: Any) -> Any:
        """Found by emitting into a function that is thrown away."""
        scrap = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), []), "scrap")
        blanks = [getattr(kind, "llvm", INT64)(ir.Undefined) for kind in kinds]
        result = run(ir.IRBuilder(scrap.append_basic_block()), kinds, blanks)
        if isinstance(result, Lanes):
            return Vector(result.element, result.count)
        if isinstance(result, tuple):
            return types.UniTuple(types.int64, len(result))
        return types.none if result is None else types.int64

    def handle() -> None:
        raise TypeError(f"{emit.__name__} exists only inside kernels.")

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = handle

        def generic(self, kinds: Any, _: Any) -> Any:
            kinds = tuple(types.int64 if isinstance(k, types.Integer) else k for k in kinds)
            return signature(result_type(kinds), *kinds)

    def lowering(context: Any, builder: Any, call: Any, values: Any) -> Any:
        result = run(builder, call.args, values)
        if isinstance(result, tuple):
            return context.make_tuple(builder, call.return_type, result)
        return context.get_dummy_value() if result is None else getattr(result, "value", result)

    infer_global(handle, types.Function(Typing))
    lower_builtin(handle, types.VarArg(types.Any))(lowering)
    VOCABULARY[emit.__name__] = handle
    return emit


def spread(builder: Any, value: Any, element: str, lanes: int) -> Lanes:
    """One value in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, INT32(0))
    single = Lanes(builder, first, element)
    return single.shuffle(single, [0] * lanes)


@word
def least(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_signed("<", a, b), a, b)


def first_lanes(builder: Any, count: Any, lanes: int) -> Lanes:
    """True in the first `count` lanes."""
    numbers = Lanes(builder, ir.VectorType(INT32, lanes)(list(range(lanes))), "int32")
    limit = builder.trunc(least(builder, count, INT64(lanes)), INT32)
    return numbers < spread(builder, limit, "int32", lanes)


def _in_memory(kind: Vector) -> Vector:
    return Vector("uint8", kind.lanes) if kind.element == "bool" else kind


def _from_memory(builder: Any, value: Any, kind: Vector) -> Lanes:
    loaded = Lanes(builder, value, _in_memory(kind).element)
    return loaded.convert("trunc", "bool") if kind.element == "bool" else loaded


def _to_memory(x: Lanes) -> Any:
    return x.convert("zext", "uint8").value if x.element == "bool" else x.value


def _whole_or_masked(builder: Any, count: Any, lanes: int, access: Callable[[Any], Any]) -> Any:
    """Only a row's last vector gets a mask: masked accesses are slow on most chips, and even with
    AVX-512 they keep the processor from fetching ahead."""
    outcomes = []
    with builder.if_else(builder.icmp_signed(">=", count, INT64(lanes)), likely=True) as branches:
        for branch, known in zip(branches, (INT64(lanes), count), strict=True):
            with branch:
                outcomes.append((access(first_lanes(builder, known, lanes).value), builder.block))
    if isinstance(outcomes[0][0].type, ir.VoidType):
        return None
    merged = builder.phi(outcomes[0][0].type)
    for outcome in outcomes:
        merged.add_incoming(*outcome)
    return merged


def _masked(builder: Any, name: str, result: Any, pointer: Any, *arguments: Any) -> Any:
    """One of LLVM's masked loads and stores, with no promise about alignment."""
    before, after = (arguments[:1], arguments[1:]) if result == ir.VoidType() else ((), arguments)
    vector = (before or after[1:])[0].type
    address = f"v{vector.count}p0" if isinstance(pointer.type, ir.VectorType) else "p0"
    name = f"masked.{name}.{_suffix(vector)}.{address}"
    return intrinsic(builder, name, result, *before, pointer, INT32(1), *after)


def _load(builder: Any, kind: Vector, address: Any, count: Any, always_mask: bool) -> Lanes:
    vector = _in_memory(kind).llvm
    pointer = builder.inttoptr(address, vector.as_pointer())

    def access(mask: Any) -> Any:
        return _masked(builder, "load", vector, pointer, mask, vector(None))

    if always_mask:
        return _from_memory(builder, access(first_lanes(builder, count, kind.lanes).value), kind)
    return _from_memory(builder, _whole_or_masked(builder, count, kind.lanes, access), kind)


@word
def load(builder: Any, kind: Vector, address: Any, count: Any) -> Lanes:
    """The first `count` lanes from memory, and zeros in the rest."""
    return _load(builder, kind, address, count, always_mask=False)


@word
def load_cached(builder: Any, kind: Vector, address: Any, count: Any) -> Lanes:
    """The same, for memory that is already on its way. With AVX-512 this needs no branch."""
    return _load(builder, kind, address, count, always_mask=AVX512)


@word
def store(builder: Any, address: Any, x: Lanes, count: Any) -> None:
    value = _to_memory(x)
    pointer = builder.inttoptr(address, value.type.as_pointer())

    def access(mask: Any) -> Any:
        return _masked(builder, "store", ir.VoidType(), pointer, value, mask)

    _whole_or_masked(builder, count, x.count, access)


def _spaced(builder: Any, address: Any, stride: Any, vector: Any) -> Any:
    numbers = Lanes(builder, ir.VectorType(INT64, vector.count)(list(range(vector.count))), "int64")
    start, step = (spread(builder, x, "int64", vector.count) for x in (address, stride))
    pointers = ir.VectorType(vector.element.as_pointer(), vector.count)
    return builder.inttoptr((start + numbers * step).value, pointers)


@word
def load_spaced(builder: Any, kind: Vector, address: Any, count: Any, stride: Any) -> Lanes:
    vector = _in_memory(kind).llvm
    mask = first_lanes(builder, count, kind.lanes).value
    pointers = _spaced(builder, address, stride, vector)
    return _from_memory(
        builder, _masked(builder, "gather", vector, pointers, mask, vector(None)), kind
    )


@word
def fetch(
    builder: Any, kind: Vector, fault: Any, table: Any, size: Lanes, ids: Lanes, count: Any
) -> Lanes:
    """table[ids], for 4-byte numbers. An id out of range reads nothing, and sets the fault flag."""
    ids = (ids < 0).choose(ids + size, ids)
    asked = first_lanes(builder, count, ids.count)
    valid = (ids > -1) & (ids < size)
    wrong = builder.bitcast((asked & (valid ^ 1)).value, ir.IntType(ids.count))
    with builder.if_then(builder.icmp_unsigned("!=", wrong, wrong.type(0)), likely=False):
        builder.store(INT64(1), builder.inttoptr(fault, INT64.as_pointer()))
    addresses = spread(builder, table, "int64", ids.count) + ids.convert("sext", "int64") * 4
    pointers = builder.inttoptr(
        addresses.value, ir.VectorType(kind.llvm.element.as_pointer(), ids.count)
    )
    found = _masked(builder, "gather", kind.llvm, pointers, (asked & valid).value, kind.llvm(None))
    return Lanes(builder, found, kind.element)


@word
def store_spaced(builder: Any, address: Any, x: Lanes, count: Any, stride: Any) -> None:
    value = _to_memory(x)
    mask = first_lanes(builder, count, x.count).value
    pointers = _spaced(builder, address, stride, value.type)
    _masked(builder, "scatter", ir.VoidType(), pointers, value, mask)


@word
def repeat(builder: Any, kind: Vector, address: Any) -> Lanes:
    """One number from memory, in every lane."""
    stored = _in_memory(kind)
    value = builder.load(builder.inttoptr(address, stored.llvm.element.as_pointer()), align=1)
    return _from_memory(builder, spread(builder, value, stored.element, kind.lanes).value, kind)
