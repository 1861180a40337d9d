"""Locating in many images: on every core or a cluster, in flat memory, continuing where a run stopped."""

from fewmark.batch.job import Result
from fewmark.batch.run import locate_each, locate_to_file
from fewmark.batch.summary import Summary

__all__ = ["Result", "Summary", "locate_each", "locate_to_file"]
