"""Labelled images made ready for training: read, posed in a shape model's frame, and dealt into folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewmark.arrays import Array
from fewmark.data.regions import normals
from fewmark.data.scheme import Scheme
from fewmark.errors import FewmarkError
from fewmark.features.scene import Scene
from fewmark.finders.protocol import Example
from fewmark.geometry.pose import fit_pose
from fewmark.locator import symmetry
from fewmark.search.settings import Settings
from fewmark.shape.condition import condition
from fewmark.shape.model import ShapeModel

_LABELS_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class TrainingSet:
    scheme: Scheme
    examples: list[Example]
    twins: list[Example]
    """The examples' mirror images, if the object is symmetric."""
    partners: Array | None
    """Those by which the shape model has learnt from the twins too."""
    model: ShapeModel
    options: dict[str, Any]
    """Those of the shape model."""
    labelled: int | None = None
    """If the examples after so many are adopted fits, those first are repeated, to keep their say."""

    @classmethod
    def of(
        cls,
        scheme: Scheme,
        scenes: Sequence[Scene],
        shapes: Array,
        mirrored: Array,
        folds: Array,
        settings: Settings,
        options: dict[str, Any],
    ) -> "TrainingSet":
        """shapes: (m, n, d) in the scenes. mirrored: (m,) of bool."""
        upright = _unmirrored(shapes, mirrored)

        def posed(model: ShapeModel) -> list[Example]:
            return [_example(model, *parts) for parts in zip(scenes, shapes, mirrored, folds)]

        model = ShapeModel.fit(upright, **options)
        examples = posed(model)
        partners = symmetry.partners(examples, model.mean, settings.gradients)
        if partners is None:
            return cls(scheme, examples, [], None, model, options)

        def mirror_images(examples: list[Example]) -> list[Example]:
            return [symmetry.mirror_image(example, partners, model.gaussian) for example in examples]

        if options.get("elastic") == 0:  # the plain model of the papers has no variation but the examples' own
            return cls(scheme, examples, mirror_images(examples), None, model, options)
        # Twins would vouch for each other, so the classes stay as they were counted without them.
        own = options | {"components": len(model.weights), "mixture_error": None}
        if options.get("elastic_one") is not None or options.get("jackknife"):
            own |= {"elastic": model.elastic, "elastic_one": None, "jackknife": False}
        model = ShapeModel.fit(symmetry.doubled(upright, partners), **own)
        examples = posed(model)
        return cls(scheme, examples, mirror_images(examples), partners, model, options)

    @property
    def folds(self) -> int:
        return max(example.fold for example in self.examples) + 1

    @property
    def on_boundary(self) -> Array:
        """(n,) of bool."""
        return ~np.isnan(normals(self.scheme, self.model.mean)[:, 0])

    def by_fold(self) -> list[Example]:
        """With the twins, each beside its example, as the finders take them."""
        pairs = zip(self.examples, self.twins) if self.twins else zip(self.examples)
        groups = list(pairs)
        if self.labelled:
            groups += groups[: self.labelled] * (round(_LABELS_SHARE * len(groups) / self.labelled) - 1)
        return sorted((one for group in groups for one in group), key=lambda example: example.fold)

    def as_seen(self, without: int | None) -> list[Example]:
        """A symmetric example that seems mirrored has its sides misnamed, which the search must not take up."""
        pairs = zip(self.examples, self.twins or self.examples)
        return [twin if one.pose.mirrored else one for one, twin in pairs if one.fold != without]

    def model_without(self, fold: int) -> ShapeModel:
        """Under the user's options. What was chosen automatically is not chosen again, from fewer shapes."""
        kept = [example for example in self.examples if example.fold != fold]
        known = np.array([example.known for example in kept])
        known[:, ~known.any(axis=0)] = True  # the fold holds a landmark's only label
        shapes = np.where(known[..., None], [example.points for example in kept], np.nan)
        shapes = _unmirrored(shapes, np.array([example.pose.mirrored for example in kept]))
        shapes = shapes if self.partners is None else symmetry.doubled(shapes, self.partners)
        elastic = self.options.get("elastic")
        elastic = self.model.elastic * len(self.examples) / len(kept) if elastic is None else elastic
        options: dict[str, Any] = self.options | {
            "elastic": elastic,
            "elastic_one": None,
            "jackknife": False,
            "mixture_error": None,
        }
        options.pop("components", None)
        try:
            model = ShapeModel.fit(shapes, components=len(self.model.weights), **options)
        except FewmarkError:  # too few shapes are left for the classes
            model = ShapeModel.fit(shapes, components=1, **options)
        return model.turned_like(self.model)


def _unmirrored(shapes: Array, mirrored: Array) -> Array:
    shapes = shapes.copy()
    shapes[mirrored, :, 0] *= -1
    return shapes


def _example(model: ShapeModel, scene: Scene, shape: Array, mirrored: bool, fold: int) -> Example:
    prior = model.gaussian
    example = Example(
        scene,
        shape,
        np.isfinite(shape.sum(axis=1)),
        fit_pose(prior.mean, shape, None, prior.scaling, mirrored),
        int(fold),
    )
    if example.known.all():
        return example
    posterior = condition(prior, shape, pose=example.pose)
    return replace(example, points=posterior.points, pose=posterior.pose)
