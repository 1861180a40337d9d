"""The eight orientations that EXIF and TIFF can state."""

from typing import NamedTuple

from fewmark.arrays import Array


class Turn(NamedTuple):
    """From stored pixels to what a viewer shows: swap the axes or not, and then step along each."""

    swap: bool = False
    step_x: int = 1
    step_y: int = 1

    @staticmethod
    def of(orientation: int) -> "Turn":
        return _TURNS.get(orientation, Turn())

    def __call__(self, pixels: Array) -> Array:
        """A view of (y, x[, channel]) pixels."""
        return (pixels.swapaxes(0, 1) if self.swap else pixels)[:: self.step_y, :: self.step_x]


_TURNS = {
    2: Turn(False, -1, 1),
    3: Turn(False, -1, -1),
    4: Turn(False, 1, -1),
    5: Turn(True, 1, 1),
    6: Turn(True, -1, 1),
    7: Turn(True, -1, -1),
    8: Turn(True, 1, -1),
}
