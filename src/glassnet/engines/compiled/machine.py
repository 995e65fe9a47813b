"""The facts about this processor that generated code depends on."""

import os

from llvmlite import binding

from glassnet.core.tape import DType

# These three variables mean here what they mean to Numba.
CPU: str = os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name()
FEATURES: str = os.environ.get(
    "NUMBA_CPU_FEATURES",
    "" if "NUMBA_CPU_NAME" in os.environ else binding.get_host_cpu_features().flatten(),
)
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = max(1, int(os.environ.get("NUMBA_NUM_THREADS") or min(_CORES, 8)))

X86: bool = binding.get_process_triple().startswith("x86_64")
AVX512 = "+avx512bw" in FEATURES

# AVX-512 has 32 registers of 16 floats. AVX2 has 16 of 8, and so has Arm, taken in pairs.
LANES = 16 if AVX512 else 8


def can_load(dtype: DType) -> bool:
    """Whether kernels can read this type."""
    if dtype == "float16":
        return not X86 or "+f16c" in FEATURES
    return type_name(dtype) in _TYPES


def type_name(dtype: DType) -> str:
    """`dtype.name`, which is too slow to ask for thousands of times."""
    return _NAMES.get(dtype) or _NAMES.setdefault(dtype, dtype.name)


_NAMES: dict[DType, str] = {}
_TYPES = {"float32", "float64", "bfloat16", "int64", "int32", "int8", "uint8", "uint16", "bool"}
