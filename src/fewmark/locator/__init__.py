"""Train a locator, find landmarks with it, save it and load it."""

from fewmark.locator.fit import Fit
from fewmark.locator.locator import Locator
from fewmark.locator.model_file import load
from fewmark.locator.status import REASONS
from fewmark.locator.training import train

__all__ = ["REASONS", "Fit", "Locator", "load", "train"]
