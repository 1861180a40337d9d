"""Phrases that messages share."""


def counted(count: int, noun: str) -> str:
    """As in "1 image" and "1,200 images"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
