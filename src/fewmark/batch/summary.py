"""What a batch came to."""

from dataclasses import dataclass, field
from pathlib import Path

from fewmark.batch.job import Result
from fewmark.data.specimen import Specimen


@dataclass
class Summary:
    """Counts over all the images, those done by an earlier run included."""

    images: int = 0
    reused: int = 0
    """Images that an interrupted run had finished."""
    ok: int = 0
    check: int = 0
    failed: int = 0
    """With `ok` and `check`: specimens by status, in the images that could be read."""
    errors: list[str] = field(default_factory=list)
    """A message for each image that could not be read."""
    oblong: int = 0
    """Images whose pixels are not square, so that their landmarks have no scale."""
    outputs: list[Path] = field(default_factory=list)
    """The tables written."""

    def add(self, result: Result) -> None:
        self.images += 1
        if result.error:
            self.errors.append(result.error)
            return
        self.oblong += result.spacing is not None and result.specimens[0].scale is None
        statuses = [status_of(specimen) for specimen in result.specimens]
        self.ok += statuses.count("ok")
        self.check += statuses.count("check")
        self.failed += statuses.count("failed")


def status_of(specimen: Specimen) -> str:
    """The worst of its landmarks' statuses."""
    return "failed" if specimen.failed else "check" if "check" in (specimen.statuses or ()) else "ok"
