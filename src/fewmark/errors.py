"""The one error type."""


class FewmarkError(ValueError):
    """Bad input. The message names the file, the line where there is one, the cause and the remedy."""
