"""The shape model's options on the command line. Each alias stands for the keyword of `ShapeModel.fit` in its name."""

from typing import Annotated, Any

import typer


def _option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False, rich_help_panel="Shape model")


Alignment = Annotated[
    str | None, _option("--alignment", "NAME", "tangent (the default), unit, free, or rigid, which keeps size.")
]
Modes = Annotated[int | None, _option("--modes", "N", "Keep this many modes. By default all, up to 64.")]
VarianceShare = Annotated[
    float | None, _option("--variance-share", "SHARE", "Keep the modes that hold this share of the variance, say 0.98.")
]
NoiseVariance = Annotated[
    float | None,
    _option("--noise-variance", "VARIANCE", "Keep the modes above this variance, in pixels or mm squared."),
]
Elastic = Annotated[
    float | None, _option("--elastic", "ALPHA", "The amount of elastic variation; 0 for none. Automatic by default.")
]
ElasticOne = Annotated[
    float | None, _option("--elastic-one", "ALPHA1", "Use this divided by the number of examples as the amount.")
]
Jackknife = Annotated[bool, _option("--jackknife", None, "Take the amount from left-out shapes alone.")]
Elasticity = Annotated[
    str | None, _option("--elasticity", "NAME", "The elastic modes: smooth (the default) or springs.")
]
PerExample = Annotated[bool, _option("--per-example", None, "Use every example's elastic modes, not just the mean's.")]
Components = Annotated[
    int | None, _option("--components", "N", "Gaussians in the mixture. By default as many as left-out shapes support.")
]
MixtureError = Annotated[
    float | None, _option("--mixture-error", "NATS", "Take enough Gaussians to come this near to the kernel estimate.")
]
MixtureModes = Annotated[
    int | None, _option("--mixture-modes", "N", "The leading modes that the mixture covers. By default 2 or 3.")
]
Smoothing = Annotated[str | None, _option("--smoothing", "NAME", "How the mixture is fitted: paper, draws or none.")]
Limit = Annotated[
    str | None, _option("--limit", "NAME", "Hold the search to a box, ellipsoid or mixture. No hard limit by default.")
]
PlausibleShare = Annotated[
    float | None, _option("--plausible-share", "SHARE", "The share of true shapes inside that limit. By default 0.99.")
]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, as keywords for `ShapeModel.fit`."""
    return {name: value for name, value in options.items() if value is not None and value is not False}
