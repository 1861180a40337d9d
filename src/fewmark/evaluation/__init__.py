"""Cross-validation: how well the landmarks will be found in images that the model has not seen."""

from fewmark.evaluation.crossing import evaluate
from fewmark.evaluation.results import Evaluation

__all__ = ["Evaluation", "evaluate"]
