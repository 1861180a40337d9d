"""`fewmark train`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fewmark import files
from fewmark.cli import shape_options
from fewmark.cli.compiling import compiling_note
from fewmark.cli.console import note, progress_bars
from fewmark.cli.labelled import read_labelled
from fewmark.errors import FewmarkError
from fewmark.wording import counted

if TYPE_CHECKING:
    from fewmark.locator import Locator


def command(
    output: Annotated[Path, Option("--output", "-o", help="The model file to write, such as wings.fewmark.")],
    landmarks: Annotated[list[Path] | None, Argument(help="Label files, or folders of them.")] = None,
    images: Annotated[Path | None, Option(help="The images' folder, if they are not beside the labels.")] = None,
    masks: Annotated[Path | None, Option(help="A folder of masks, in place of label files.")] = None,
    curves: Annotated[Path | None, Option(help="A curves.json that joins the landmarks.")] = None,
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
    files.check_output(output, "train", [path for path in (*(landmarks or ()), curves) if path])
    with compiling_note(), progress_bars() as progress:
        specimens = read_labelled(landmarks, images, masks, curves, jobs, progress)
        locator = train(specimens, finder=finder, jobs=jobs, progress=progress, **options)
    locator.save(output)
    files.record_output(output, "train")
    for message in locator.notes:
        note(message)
    print(_summary(locator, output))


def _summary(locator: "Locator", output: Path) -> str:
    lines = [f"Trained on {counted(locator.examples, 'specimen')} of {counted(len(locator.scheme.names), 'landmark')}."]
    if locator.expected_error is None:
        lines.append("With one example the error cannot be measured, so the radii are cautious.")
    else:
        lines.append(f"Cross-validated error: {locator.expected_error:.2f}% of the object's diagonal.")
    if locator.suspects:
        lines.append(f"Check the labels of {counted(len(locator.suspects), 'image')} named above.")
    return "\n".join([*lines, f"Wrote {output}. Next: fewmark locate {output} IMAGES -o found.csv"])
