"""glassnet: a neural-network library you can see through.

The public names are listed once, in `__init__.pyi`. Each is imported when it is first used, so
that `import glassnet` is instant.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
