"""Densities of any (N, d) samples: the adaptive kernel estimate, and the Gaussian mixture that approximates it."""

from fewmark.density.kernel import KernelDensity
from fewmark.density.mixture import Mixture

__all__ = ["KernelDensity", "Mixture"]
