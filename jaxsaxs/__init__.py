"""Conformational ensembles of flexible proteins from SAXS curves.

The names below load on first use, from `__init__.pyi`, since JAX and numba are slow to import.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
