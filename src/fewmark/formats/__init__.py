"""Label files, a module for each format. `read` and `write` choose among them."""

from fewmark.formats.reading import read
from fewmark.formats.writers import write

__all__ = ["read", "write"]
