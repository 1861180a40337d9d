"""Shape statistics in 2-D and 3-D. `analyse` does it all; the other functions are its steps, on plain arrays."""

from fewmark.analysis.classes import Classes, classify
from fewmark.analysis.distances import procrustes_distances
from fewmark.analysis.imputation import impute
from fewmark.analysis.measuring import Measurements, measure, read_measures
from fewmark.analysis.pipeline import analyse
from fewmark.analysis.projection import Components, principal_components, procrustes_coordinates
from fewmark.analysis.result import Analysis
from fewmark.analysis.sizes import Sizes, centroid_sizes
from fewmark.analysis.sliders import read_sliders
from fewmark.analysis.sliding import Slid, slide
from fewmark.analysis.tables import write_tables
from fewmark.shape.suspects import Suspect, find_suspects, mirrored

__all__ = [
    "Analysis",
    "Classes",
    "Components",
    "Measurements",
    "Sizes",
    "Slid",
    "Suspect",
    "analyse",
    "centroid_sizes",
    "classify",
    "find_suspects",
    "impute",
    "measure",
    "mirrored",
    "principal_components",
    "procrustes_coordinates",
    "procrustes_distances",
    "read_measures",
    "read_sliders",
    "slide",
    "write_tables",
]
