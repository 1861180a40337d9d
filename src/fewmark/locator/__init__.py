"""Train a locator, find landmarks with it, save it and load it."""

from fewmark.locator.fit import Fit
from fewmark.locator.locator import Locator, load
from fewmark.locator.training import train

__all__ = ["Fit", "Locator", "load", "train"]
