"""`fewmark shapes`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fewmark.cli.console import Force, note
from fewmark.cli.labelled import YUp
from fewmark.cli.measure_options import Ruler
from fewmark.errors import FewmarkError
from fewmark.wording import counted

_MOST_WARNINGS = 20


class Criterion(StrEnum):
    bending = "bending"
    procrustes = "procrustes"


class Tangent(StrEnum):
    partial = "partial"
    full = "full"


class Part(StrEnum):
    whole = "whole"
    symmetric = "symmetric"
    asymmetric = "asymmetric"


class Only(StrEnum):
    ok = "ok"


def _testing(text: str, **options: Any) -> Any:
    return Option(help=text, rich_help_panel="Groups and tests", **options)


def _landmarks(text: str, **options: Any) -> Any:
    return Option(help=text, rich_help_panel="Landmarks", **options)


def command(
    landmarks: Annotated[list[Path], Argument(help="Label files, or folders of them.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder for the tables, figures and report.")],
    images: Annotated[Path | None, Option(help="The images' folder, for formats whose coordinates need it.")] = None,
    y_up: YUp = False,
    groups: Annotated[Path | None, _testing("A table of specimens with their groups and covariates.")] = None,
    group_by: Annotated[list[str] | None, _testing("The columns that make the groups: sex,site")] = None,
    test: Annotated[str | None, _testing('A Procrustes ANOVA, such as "size + species * site".')] = None,
    permutations: Annotated[int, _testing("How many the tests take.")] = 999,
    seed: Annotated[int, _testing("Of the permutations.", min=0)] = 0,
    only: Annotated[Only | None, Option(case_sensitive=False, help="Leave out fits that `locate` doubted.")] = None,
    omit: Annotated[list[str] | None, _landmarks("Landmarks to leave out: 3,7 or 3..7", metavar="A,B")] = None,
    ruler: Ruler = None,
    links: Annotated[Path | None, _landmarks("A table of landmarks to join in drawings, two a row.")] = None,
    pairs: Annotated[Path | None, _landmarks("A table of landmarks that match across the midline.")] = None,
    part: Annotated[Part, _landmarks("With --pairs, the part to analyse.", case_sensitive=False)] = Part.whole,
    curves: Annotated[Path | None, _landmarks("A curves.json, to draw and to slide along.")] = None,
    sliders: Annotated[Path | None, _landmarks("Slide the landmarks in this before,slide,after table.")] = None,
    slide: Annotated[
        Criterion | None,
        _landmarks("Slide the curves' inner points, by bending energy or Procrustes distance.", case_sensitive=False),
    ] = None,
    tangent: Annotated[
        Tangent, Option(case_sensitive=False, help="The projection: partial as in geomorph, full as in procGPA.")
    ] = Tangent.partial,
    reflect: Annotated[
        bool | None, Option(help="Turn over every mirror image, or none. By default, those marked as mirrored.")
    ] = None,
    classes: Annotated[int | None, Option(min=1, help="The number of mixture classes; by default chosen.")] = None,
    figures: Annotated[bool, Option(help="Draw the SVG and PDF figures.")] = True,
    force: Force = False,
) -> None:
    """Align shapes and analyse them: sizes, principal components, tests, figures and a report."""
    from fewmark import analysis, formats
    from fewmark.formats.groups import Covariates
    from fewmark.report import shapes_folder

    if curves and sliders:
        raise FewmarkError("--curves and --sliders both say where the curves run. Give one of them.")
    inputs = [path for path in (*landmarks, groups, curves, sliders, links, pairs) if path]
    shapes_folder.check_folder(output, inputs, force)
    specimens = formats.read(landmarks, images, curves=curves, y_up=y_up)
    scheme, known = specimens[0].scheme, Covariates(specimens, groups)
    result = analysis.analyse(
        specimens,
        covariates={title: known.column(title) for title in known.titles} if groups else None,
        group_by=_words(group_by),
        test=test,
        permutations=permutations,
        seed=seed,
        omit=_words(omit),
        ruler=ruler,
        only=only.value if only else None,
        slide=slide.value if slide else "bending" if sliders else None,
        curves=analysis.read_sliders(sliders, scheme) if sliders else None,
        links=analysis.read_links(links, scheme) if links else (),
        pairs=analysis.read_links(pairs, scheme) if pairs else None,
        part=part.value,
        tangent=tangent.value,
        reflect=reflect,
        classes=classes,
    )
    written, omissions = shapes_folder.write_folder(result, output, inputs, figures)

    _warn(result.warnings())
    if not reflect and any(suspect.kind == "mirrored" for suspect in result.suspects):
        note("Mirror images distort the components. If they are true ones, such as left wings, add --reflect.")
    if result.scheme.curves and not result.slid:
        note("No point was slid. If the curves' points are semilandmarks, add --slide bending.")
    for line in omissions:
        note(line)
    print(*result.summary(), sep="\n")
    if result.anova:
        print("", result.describe_test(), *_aligned(result.anova.cells()), "", sep="\n")
    print(f"Wrote {counted(len(written), 'file')}. Start with {output / shapes_folder.REPORT}")


def _words(options: list[str] | None) -> list[str]:
    return [word.strip() for option in options or () for word in option.split(",") if word.strip()]


def _aligned(cells: list[list[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*cells))
    return ["  ".join([term.ljust(first), *map(str.rjust, rest, widths)]).rstrip() for term, *rest in cells]


def _warn(lines: list[str]) -> None:
    for line in lines[:_MOST_WARNINGS]:
        note(line)
    if len(lines) > _MOST_WARNINGS:
        note(f"... and {len(lines) - _MOST_WARNINGS:,} more, in the report and suspects.csv.")
