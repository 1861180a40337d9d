"""`fewmark train`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fewmark import files
from fewmark.cli import shape_options, train_options
from fewmark.cli.compiling import compiling_note
from fewmark.cli.console import Force, note, progress_bars
from fewmark.cli.labelled import YUp, read_labelled, unlabelled_images
from fewmark.errors import FewmarkError
from fewmark.wording import counted

if TYPE_CHECKING:
    from fewmark.locator import Locator

_FIT_FOR_USE = 0.5
"""The share of left-out fits that must be ok."""


def command(
    output: Annotated[Path, Option("--output", "-o", help="The model file to write, such as wings.fewmark.")],
    landmarks: Annotated[list[Path] | None, Argument(help="Label files, or folders of them.")] = None,
    images: Annotated[Path | None, Option(help="The images' folder, if they are not beside the labels.")] = None,
    masks: Annotated[Path | None, Option(help="A folder of masks, in place of label files.")] = None,
    curves: Annotated[Path | None, Option(help="A curves.json that joins the landmarks.")] = None,
    y_up: YUp = False,
    mirror: train_options.Mirror = True,
    pretrained: train_options.Pretrained = None,
    tolerance: train_options.Tolerance = "5%",
    force: Force = False,
    finder: Annotated[str, Option(metavar="NAME", help="patch, or the papers' profile or edge.")] = "patch",
    jobs: Annotated[int | None, Option(min=1, help="The number of cores to use; by default all.")] = None,
    alignment: shape_options.Alignment = None,
    modes: shape_options.Modes = None,
    variance_share: shape_options.VarianceShare = None,
    noise_variance: shape_options.NoiseVariance = None,
    elastic: shape_options.Elastic = None,
    elastic_one: shape_options.ElasticOne = None,
    jackknife: shape_options.Jackknife = False,
    elasticity: shape_options.Elasticity = None,
    per_example: shape_options.PerExample = False,
    components: shape_options.Components = None,
    mixture_error: shape_options.MixtureError = None,
    mixture_modes: shape_options.MixtureModes = None,
    smoothing: shape_options.Smoothing = None,
    limit: shape_options.Limit = None,
    plausible_share: shape_options.PlausibleShare = None,
) -> None:
    """Learn to find the landmarks from a few labelled images or masks. One is enough."""
    from fewmark.locator import train

    options = shape_options.given(
        alignment=alignment,
        modes=modes,
        variance_share=variance_share,
        noise_variance=noise_variance,
        elastic=elastic,
        elastic_one=elastic_one,
        jackknife=jackknife,
        elasticity=elasticity,
        per_example=per_example,
        components=components,
        mixture_error=mixture_error,
        mixture_modes=mixture_modes,
        smoothing=smoothing,
        limit=limit,
        plausible_share=plausible_share,
    )
    if output.suffix.lower() in (".csv", ".tps", ".txt", ".json", ".xml", ".pts"):
        raise FewmarkError(f"{output}: is to be a model, not labels. End its name in .fewmark.")
    files.check_output(output, "train", [path for path in (*(landmarks or ()), curves) if path], force=force)
    with compiling_note(), progress_bars() as progress:
        specimens = read_labelled(landmarks, images, masks, curves, jobs, progress, y_up)
        locator = train(
            specimens,
            finder=finder,
            pretrained=pretrained,
            mirror=mirror,
            tolerance=tolerance,
            unlabelled=unlabelled_images(images, specimens),
            jobs=jobs,
            progress=progress,
            **options,
        )
    locator.save(output)
    files.record_output(output, "train")
    for message in locator.notes:
        note(message)
    print(_summary(locator, output))


def _summary(locator: "Locator", output: Path) -> str:
    lines = [f"Trained on {counted(locator.examples, 'specimen')} of {counted(len(locator.scheme.names), 'landmark')}."]
    if locator.pretrained:
        lines.append("The model uses the pretrained network where patches are not enough.")
    if locator.expected_error is None or locator.expected_ok is None:
        lines.append("With one example the error cannot be measured, so the radii are cautious.")
    else:
        lines.append(f"Cross-validated error: {locator.expected_error:.2f}% of the object's diagonal.")
        lines.append(f"{locator.expected_ok:.0%} of the left-out fits were ok, at a tolerance of {locator.tolerance}.")
        if locator.expected_ok < _FIT_FOR_USE:
            lines.append(f"This model is not fit for use without checking its results. {_remedy(locator)}")
    if locator.suspects:
        lines.append(f"Check the labels of {counted(len(locator.suspects), 'image')} named above.")
    return "\n".join([*lines, f"Wrote {output}. Next: fewmark locate {output} IMAGES -o found.csv"])


def _remedy(locator: "Locator") -> str:
    network = " Allow the pretrained network." * (locator.dimensions == 2 and not locator.pretrained)
    return (
        f"Label more images, say {max(2 * locator.examples, 10)}, that differ as yours do.{network} "
        "Train a model for each view or kind of object, and leave out landmarks that you find hard to place."
    )
