"""Which landmarks there are, and how they are joined."""

import re
import unicodedata
from dataclasses import dataclass

from fewmark.arrays import Array

_PADDING = re.compile(r"(?<!\d)0+(?=\d)|[\s_]")


def landmark_key(name: str) -> str:
    """Equal for names that differ only in letter case, spaces, underscores or leading zeros: "LM 01" and "lm1"."""
    return _PADDING.sub("", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Curve:
    """Landmarks in order along a line, as indices into the scheme's names."""

    indices: tuple[int, ...]
    closed: bool = False
    label: int = 0
    """The mask value of the region that a closed curve bounds; 0 if it stands for none."""
    name: str = ""

    @property
    def path(self) -> list[int]:
        """The indices to draw a line through: a closed curve ends on its start."""
        return [*self.indices, *self.indices[: self.closed]]

    @property
    def inner(self) -> list[int]:
        """The indices between its ends, or all but the start of a closed curve."""
        return self.path[1:-1]


@dataclass(frozen=True, eq=False)
class Surface:
    """Triangles over the landmarks."""

    faces: Array
    """(f, 3) indices into the scheme's names, anticlockwise seen from outside."""
    label: int = 0
    """The mask value of the region that it bounds; 0 if it stands for none."""
    name: str = ""


@dataclass(frozen=True)
class Scheme:
    """The landmarks' names, in the order of a shape's rows, with any curves and surfaces through them."""

    names: tuple[str, ...]
    curves: tuple[Curve, ...] = ()
    surfaces: tuple[Surface, ...] = ()

    @classmethod
    def numbered(cls, count: int) -> "Scheme":
        """Landmarks named "1" to `count`."""
        return cls(tuple(str(number) for number in range(1, count + 1)))
