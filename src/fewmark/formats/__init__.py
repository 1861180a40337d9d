"""Label files, a module for each format. `read` and `write` choose among them."""

from fewmark.formats.reading import label_files, read
from fewmark.formats.writers import check_output, output_format, record_output, write

__all__ = ["check_output", "label_files", "output_format", "read", "record_output", "write"]
