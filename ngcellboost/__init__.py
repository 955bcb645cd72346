"""Find, review and count marked neurons in whole-brain images.

These names are the Python API. Each is imported when it is first used, so that the command line starts quickly.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
