"""Cross-validation: how well the landmarks will be found in images that the model has not seen."""

from fewmark.evaluation.agreement import Agreement, Comparison, MeasureComparison
from fewmark.evaluation.crossing import evaluate
from fewmark.evaluation.results import Evaluation

__all__ = ["Agreement", "Comparison", "Evaluation", "MeasureComparison", "evaluate"]
