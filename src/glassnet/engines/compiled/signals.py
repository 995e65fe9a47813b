"""Words with which kernels share out work, talk between threads and call one another."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from glassnet.engines.compiled.machine import X86
from glassnet.engines.compiled.vectors import BYTE, INT32, INT64, intrinsic, least, word

VOID = ir.VoidType()
FLUSH_TO_ZERO = 0x8000  # a bit of x86's floating-point control register


@word
def split(builder: Any, number: Any, divisor: Any) -> tuple[Any, Any]:
    """divmod, for numbers that are not negative."""
    return builder.udiv(number, divisor), builder.urem(number, divisor)


@word
def share(builder: Any, total: Any, unit: Any, part: Any, parts: Any) -> tuple[Any, Any]:
    """Where one thread's part of `range(total)` starts and stops, cut at multiples of `unit`."""
    units = builder.udiv(builder.add(total, builder.sub(unit, INT64(1))), unit)
    first, last = (
        least(builder, builder.mul(builder.udiv(builder.mul(units, cut), parts), unit), total)
        for cut in (part, builder.add(part, INT64(1)))
    )
    return first, last


def _at(builder: Any, address: Any, kind: Any = INT64) -> Any:
    return builder.inttoptr(address, kind.as_pointer())


@word
def read_int32(builder: Any, address: Any) -> Any:
    return builder.sext(builder.load(_at(builder, address, INT32), align=1), INT64)


@word
def read(builder: Any, address: Any) -> Any:
    """Whoever reads a published number also sees all that its publisher wrote before it."""
    return builder.load_atomic(_at(builder, address), "acquire", 8)


@word
def publish(builder: Any, address: Any, value: Any) -> None:
    builder.store_atomic(value, _at(builder, address), "release", 8)


@word
def swap_if(builder: Any, address: Any, expected: Any, value: Any) -> Any:
    """Write `value` only if `expected` is there, in one indivisible step. 1 if it was."""
    outcome = builder.cmpxchg(_at(builder, address), expected, value, "acq_rel", "acquire")
    return builder.zext(builder.extract_value(outcome, 1), INT64)


@word
def call(builder: Any, row: Any, part: Any) -> None:
    """Run one part of the call that a row of the table describes."""
    address, parts = (builder.load(_at(builder, builder.add(row, INT64(n)))) for n in (0, 8))
    kernel = _at(builder, address, ir.FunctionType(VOID, [INT64.as_pointer(), INT64, INT64]))
    builder.call(kernel, [_at(builder, builder.add(row, INT64(16))), part, parts])


def _prefetch(builder: Any, address: Any, keep: int) -> None:
    intrinsic(
        builder, "prefetch.p0", VOID, _at(builder, address, BYTE), INT32(0), INT32(keep), INT32(1)
    )


@word
def prefetch(builder: Any, address: Any) -> None:
    """Start fetching memory that will be read soon. Any address is harmless."""
    _prefetch(builder, address, keep=3)


@word
def prefetch_once(builder: Any, address: Any) -> None:
    """The same for memory that will be read only once, and so should push nothing out of the cache."""
    _prefetch(builder, address, keep=0)


@word
def pause(builder: Any) -> None:
    if X86:
        intrinsic(builder, "x86.sse2.pause", VOID)
    else:
        intrinsic(builder, "aarch64.isb", VOID, INT32(15))


@word
def restore_mode(builder: Any, mode: Any) -> None:
    if X86:
        slot = cgutils.alloca_once_value(builder, builder.trunc(mode, INT32))
        intrinsic(builder, "x86.sse.ldmxcsr", VOID, slot)


@word
def flush_tiny_numbers(builder: Any) -> Any:
    """Round results below 1e-38 to zero, as many x86 chips are far slower on them. Returns the
    mode to restore. An optimizer's memory of a pixel that is rarely lit decays that far."""
    if not X86:
        return INT64(0)
    slot = cgutils.alloca_once(builder, INT32)
    intrinsic(builder, "x86.sse.stmxcsr", VOID, slot)
    mode = builder.zext(builder.load(slot), INT64)
    restore_mode(builder, builder.or_(mode, INT64(FLUSH_TO_ZERO)))
    return mode
