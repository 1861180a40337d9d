"""The choices that go into a shape model."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from fewmark.density.fitting import SMOOTHINGS
from fewmark.errors import FewmarkError
from fewmark.geometry.procrustes import METHODS
from fewmark.shape.elastic import SOURCES, ModeSource
from fewmark.shape.limits import ShapeLimit

LIMITS = ("box", "ellipsoid", "mixture")
MOST_MIXTURE_MODES = 16


@dataclass(frozen=True, kw_only=True)
class ShapeOptions:
    """The keywords of `ShapeModel.fit`. None means automatic."""

    alignment: str = "tangent"
    """One of "tangent", "unit", "free" or "rigid"; see `align`."""

    modes: int | None = None
    """Keep this many modes. By default all are kept, up to 64."""
    variance_share: float | None = None
    """Keep the fewest modes that hold this share of the variance."""
    noise_variance: float | None = None
    """Keep the modes whose variance exceeds this, in the input's units squared (1999, section 3.4)."""

    elastic: float | None = None
    """alpha: the elastic term's total variance for a shape of unit size. 0 leaves the term out."""
    elastic_one: float | None = None
    """alpha_1, for alpha = alpha_1 / m (1994, eq. 18)."""
    jackknife: bool = False
    """Take alpha from left-out shapes alone."""
    elasticity: str | ModeSource = "smooth"
    """One of "smooth", "springs", or any function from a shape to its linear modes."""
    per_example: bool = False
    """Average the elastic modes of every example, instead of taking the mean shape's."""

    components: int | None = None
    """The number of Gaussians in the mixture."""
    mixture_error: float | None = None
    """Take enough Gaussians to come within this many nats of the kernel estimate."""
    mixture_modes: int | None = None
    """The number of leading modes that the mixture covers; by default 2, or 3 if the third is large."""
    smoothing: str | None = None
    """One of "paper", "draws" or "none"; see `Mixture.fit`."""

    limit: str | ShapeLimit | None = None
    """One of "box", "ellipsoid", "mixture" or any ShapeLimit: a hard limit on the shape during search."""
    plausible_share: float = 0.99
    """The share of true shapes that should count as plausible."""

    def __post_init__(self) -> None:
        self._at_most_one("modes", "variance_share", "noise_variance")
        self._at_most_one("elastic", "elastic_one", "jackknife")
        self._at_most_one("components", "mixture_error")
        for name, choices in (
            ("alignment", METHODS),
            ("elasticity", SOURCES),
            ("smoothing", SMOOTHINGS),
            ("limit", LIMITS),
        ):
            if isinstance(value := getattr(self, name), str) and value not in choices:
                raise FewmarkError(f"There is no {name} called {value!r}. Choose from {', '.join(choices)}.")
        for name in ("modes", "components"):
            self._within(name, Integral, 1, np.inf, "a whole number, 1 or more")
        self._within("mixture_modes", Integral, 1, MOST_MIXTURE_MODES, f"a whole number from 1 to {MOST_MIXTURE_MODES}")
        for name in ("noise_variance", "elastic", "elastic_one"):
            self._within(name, Real, 0, 1e100, "a number, 0 or more")
        self._within("mixture_error", Real, 1e-100, 1e100, "a positive number")
        self._within("variance_share", Real, 1e-100, 1, "above 0 and at most 1, such as 0.98")
        self._within("plausible_share", Real, 0.5, 0.9999, "from 0.5 to 0.9999")

    def _at_most_one(self, *names: str) -> None:
        given = [name for name in names if getattr(self, name) is not None and getattr(self, name) is not False]
        if len(given) > 1:
            raise FewmarkError(f"The options {' and '.join(given)} set the same thing. Give only one of them.")

    def _within(self, name: str, kind: type, least: float, most: float, wanted: str) -> None:
        value = getattr(self, name)
        if value is not None and not (isinstance(value, kind) and least <= getattr(self, name) <= most):
            raise FewmarkError(f"The option {name} must be {wanted}, not {value!r}.")
