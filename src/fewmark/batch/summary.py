"""What a batch came to."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from fewmark.batch.job import Result


@dataclass
class Summary:
    """Counts over all the images, those done by an earlier run included."""

    dimensions: int
    """The model's."""
    images: int = 0
    reused: int = 0
    """Images that an earlier run had finished."""
    ok: int = 0
    check: int = 0
    failed: int = 0
    """With `ok` and `check`: specimens by status, in the images that could be read."""
    errors: list[str] = field(default_factory=list)
    """A message for each image that could not be read."""
    mirrored: int = 0
    """Specimens that were fitted as mirror images of the examples."""
    reasons: Counter[str] = field(default_factory=Counter)
    """For each reason to doubt a fit, the number of specimens that have it at any landmark."""
    outputs: list[Path] = field(default_factory=list)
    """The tables written."""

    def add(self, result: Result) -> None:
        self.images += 1
        if result.error:
            self.errors.append(result.error)
            return
        for specimen in result.specimens:
            self.mirrored += bool(specimen.mirrored) and not specimen.failed
            self.reasons.update(sorted(set(specimen.reasons or ()) - {""}))
        statuses = [specimen.status for specimen in result.specimens]
        self.ok += statuses.count("ok")
        self.check += statuses.count("check")
        self.failed += statuses.count("failed")
