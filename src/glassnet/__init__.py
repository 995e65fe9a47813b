"""glassnet: a neural-network library you can see through.

The public names are listed once, in `__init__.pyi`. Each is imported when it is first used, so
that `import glassnet` is instant, and needs no library that the program does not use.
"""

import re
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.1.0"

_listing = Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8")
_homes = {name: home for home, name in re.findall(r"from (\S+) import (\w+) as", _listing)}
__all__ = sorted(_homes)


def __getattr__(name: str) -> Any:
    if name not in _homes:
        raise AttributeError(f"module 'glassnet' has no attribute {name!r}")
    if _homes[name] == ".":
        return import_module(f".{name}", __name__)
    return globals().setdefault(name, getattr(import_module(_homes[name], __name__), name))


def __dir__() -> list[str]:
    return __all__


# In a notebook, tqdm asks for widgets as soon as it is imported. Our progress bars are plain text.
warnings.filterwarnings("ignore", "IProgress not found")
