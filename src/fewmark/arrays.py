"""Type names shared by every layer. Each docstring gives an array's shape."""

from os import PathLike
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
AnyPath = str | PathLike[str]
