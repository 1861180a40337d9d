"""Shape statistics in 2-D and 3-D. `analyse` does it all; the other functions are its steps, on plain arrays."""

from fewmark.analysis.anova import Anova, procrustes_anova
from fewmark.analysis.classes import Classes, classify
from fewmark.analysis.distances import procrustes_distances
from fewmark.analysis.export import write_coordinates, write_geomorph, write_meshes
from fewmark.analysis.formula import Formula
from fewmark.analysis.groups import Allometry, GroupMeans
from fewmark.analysis.imputation import impute
from fewmark.analysis.links import read_links
from fewmark.analysis.measuring import Measurements, measure, read_measures
from fewmark.analysis.pipeline import analyse
from fewmark.analysis.projection import Components, principal_components, procrustes_coordinates
from fewmark.analysis.result import Analysis
from fewmark.analysis.sizes import Sizes, centroid_sizes
from fewmark.analysis.sliders import read_sliders
from fewmark.analysis.sliding import Slid, slide
from fewmark.analysis.symmetry import Symmetry
from fewmark.analysis.tables import write_tables
from fewmark.shape.suspects import Suspect, find_suspects, mirrored

__all__ = [
    "Allometry",
    "Analysis",
    "Anova",
    "Classes",
    "Components",
    "Formula",
    "GroupMeans",
    "Measurements",
    "Sizes",
    "Slid",
    "Suspect",
    "Symmetry",
    "analyse",
    "centroid_sizes",
    "classify",
    "find_suspects",
    "impute",
    "measure",
    "mirrored",
    "principal_components",
    "procrustes_anova",
    "procrustes_coordinates",
    "procrustes_distances",
    "read_links",
    "read_measures",
    "read_sliders",
    "slide",
    "write_coordinates",
    "write_geomorph",
    "write_meshes",
    "write_tables",
]
