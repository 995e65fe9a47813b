"""Compile a kernel with Numba, once, and keep its machine code on disk under a hash of its source.

Numba's own cache would do, but it needs Numba loaded (half a second, and over 100 MB) and trusts
its files. These load without it, and one whose checksum is wrong is simply compiled again.
"""

import contextlib
import hashlib
import logging
import threading
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
from llvmlite import binding

from glassnet.engines.compiled.machine import CPU, FEATURES, X86
from glassnet.files import atomic_write, cache_folder

_lock = threading.RLock()
_compiled: list[str] = []
_addresses: dict[str, int] = {}


def kernel_address(source: str) -> int:
    """The address of the machine code for `def kernel(arguments, part, parts)`."""
    with _lock:
        if source not in _addresses:
            name = "kernel_" + hashlib.sha256(_toolchain() + source.encode()).hexdigest()[:32]
            path = cache_folder() / "kernels" / name
            code = _read(path) or _write(path, _compile(source, name))
            _linker().add_object_file(binding.ObjectFileRef.from_data(code))
            _linker().finalize_object()
            _addresses[source] = _linker().get_function_address(name)
        return _addresses[source]


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def _read(path: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        data = path.read_bytes()
        if data[:32] == _checksum(path, data[32:]):
            return data[32:]
    return None


def _write(path: Path, code: bytes) -> bytes:
    with contextlib.suppress(OSError, ValueError):  # then the next run compiles again
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path, durable=False) as draft:
            draft.write_bytes(_checksum(path, code) + code)
    return code


@cache
def _toolchain() -> bytes:
    """Everything besides its source that decides what a kernel compiles to."""
    here = Path(__file__).parent
    files = [here / "vectors.py", here / "operations.py", here / "signals.py", Path(__file__)]
    files.append(here.parents[1] / "core" / "randomness.py")
    facts = f"{llvmlite.__version__} {binding.get_process_triple()} {CPU} {FEATURES}"
    return hashlib.sha256(facts.encode() + b"".join(map(Path.read_bytes, files))).digest()


def _target_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(CPU, FEATURES, 3, "static" if X86 else "default", jit=True)


@cache
def _linker() -> Any:
    return binding.create_mcjit_compiler(binding.parse_assembly(""), _target_machine())


def _compile(source: str, name: str) -> bytes:
    level = logging.DEBUG if _compiled else logging.WARNING  # say it aloud only once
    logging.getLogger("glassnet.compiling").log(
        level, "Compiling for this computer; later runs reuse the result."
    )
    _compiled.append(name)
    import numba

    from glassnet.engines.compiled import operations, signals, vectors  # noqa: F401

    namespace: dict[str, Any] = {"__name__": __name__, **vectors.VOCABULARY}
    exec(source, namespace)
    signature = "void(CPointer(int64), int64, int64)"
    kernel = numba.cfunc(signature, error_model="numpy", forceinline=True)(namespace["kernel"])
    module = binding.parse_assembly(kernel.inspect_llvm())
    for value in [*module.functions, *module.global_variables]:
        if value.name == kernel.native_name:
            value.name = name
        elif not value.is_declaration:
            value.linkage = "internal"
    # A kernel cannot fail, so Numba's wrapper for raising errors is dead code. Without it the
    # kernel refers to nothing outside itself.
    machine = _target_machine()
    passes = binding.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(
        module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options())
    )
    outside = [
        f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")
    ]
    if outside:
        raise RuntimeError(f"A kernel calls {outside}, which only Numba has:\n{source}")
    code: bytes = machine.emit_object(module)
    return code
