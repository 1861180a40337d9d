"""Masks, contours and meshes to landmarks that correspond, with no point placed by hand."""

from fewmark.correspondence.group import Correspondence, correspond, specimens_from_masks
from fewmark.correspondence.quality import Fidelity, ModelQuality

__all__ = ["Correspondence", "Fidelity", "ModelQuality", "correspond", "specimens_from_masks"]
