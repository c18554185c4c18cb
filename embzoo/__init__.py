"""A fast, plugin-based zoo of static word embeddings, with provenance."""

import lazy_loader

# Names load on first use, from the list in __init__.pyi, so that commands start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
