"""glassnet: a neural-network library you can see through.

The public names are listed once, in `__init__.pyi`. Each is imported when it is first used, so
that `import glassnet` is instant.
"""

import warnings

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# In a notebook, tqdm asks for widgets as soon as it is imported. Our progress bars are plain text.
warnings.filterwarnings("ignore", "IProgress not found")
