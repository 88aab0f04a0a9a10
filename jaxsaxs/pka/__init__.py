"""Linear pKa models, after Carstensen, Farrell, Huang, Baker and Nielsen (2011).

The names load on first use, from `__init__.pyi`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
