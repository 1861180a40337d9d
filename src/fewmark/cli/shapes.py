"""`fewmark shapes`"""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewmark import files
from fewmark.cli.console import note
from fewmark.errors import FewmarkError
from fewmark.wording import counted

_REPORT = "report.html"
_MOST_WARNINGS = 20


class Criterion(StrEnum):
    bending = "bending"
    procrustes = "procrustes"


class Tangent(StrEnum):
    partial = "partial"
    full = "full"


def command(
    landmarks: Annotated[list[Path], Argument(help="Label files, or folders of them.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder for the tables and the report.")],
    images: Annotated[Path | None, Option(help="The images' folder, for formats whose coordinates need it.")] = None,
    groups: Annotated[Path | None, Option(help="A table of specimens and their groups.")] = None,
    group_by: Annotated[str | None, Option(help="Which column of that table to use.")] = None,
    curves: Annotated[Path | None, Option(help="A curves.json, to draw and to slide along.")] = None,
    sliders: Annotated[Path | None, Option(help="Slide the landmarks in this before,slide,after table.")] = None,
    slide: Annotated[
        Criterion | None,
        Option(case_sensitive=False, help="Slide the curves' inner points, by bending energy or Procrustes distance."),
    ] = None,
    tangent: Annotated[
        Tangent, Option(case_sensitive=False, help="The projection: partial as in geomorph, full as in procGPA.")
    ] = Tangent.partial,
    reflect: Annotated[bool, Option("--reflect", help="Turn mirrored specimens over before aligning.")] = False,
    classes: Annotated[int | None, Option(min=1, help="The number of mixture classes; by default chosen.")] = None,
) -> None:
    """Align shapes and analyse them: sizes, distances, principal components, classes and a report."""
    from fewmark import analysis, formats
    from fewmark.analysis.tables import MOST_PAIRED, TABLES
    from fewmark.formats.groups import read_groups
    from fewmark.report.shapes import write_report

    if group_by and not groups:
        raise FewmarkError("--group-by names a column of the table of groups. Give that table with --groups.")
    if curves and sliders:
        raise FewmarkError("--curves and --sliders both say where the curves run. Give one of them.")
    _check_folder(output, [*TABLES, _REPORT], [path for path in (*landmarks, groups, curves, sliders) if path])
    specimens = formats.read(landmarks, images, curves=curves)
    result = analysis.analyse(
        specimens,
        groups=read_groups(groups, specimens, group_by) if groups else None,
        slide=slide.value if slide else "bending" if sliders else None,
        curves=analysis.read_sliders(sliders, specimens[0].scheme) if sliders else None,
        tangent=tangent.value,
        reflect=reflect,
        classes=classes,
    )
    record = partial(files.record_output, command="shapes")
    tables = analysis.write_tables(result, output, record)
    write_report(result, output / _REPORT)
    record(output / _REPORT)
    for name in TABLES.keys() - {path.name for path in tables}:
        (output / name).unlink(missing_ok=True)  # from an earlier run, as `_check_folder` made sure

    _warn(result.warnings())
    if not reflect and any(suspect.kind == "mirrored" for suspect in result.suspects):
        note("Mirror images distort the components. If they are true ones, such as left wings, add --reflect.")
    if result.scheme.curves and not result.slid:
        note("No point was slid. If the curves' points are semilandmarks, add --slide bending.")
    if len(result.specimens) > MOST_PAIRED:
        note(f"pairs.csv is written for up to {MOST_PAIRED:,} specimens. For more, call `procrustes_distances`.")
    print(*result.summary(), f"Wrote {counted(len(tables), 'table')} and {output / _REPORT}", sep="\n")


def _check_folder(output: Path, names: list[str], inputs: list[Path]) -> None:
    if output.exists() and not output.is_dir():
        raise FewmarkError(f"{output}: is a file. Give a folder for the results.")
    for path in inputs:
        if path.is_dir() and output.resolve().is_relative_to(path.resolve()):
            raise FewmarkError(f"{output}: is within {path}, where the results would pass for labels. Choose another.")
    for name in names:
        files.check_output(output / name, "shapes", inputs)


def _warn(lines: list[str]) -> None:
    for line in lines[:_MOST_WARNINGS]:
        note(line)
    if len(lines) > _MOST_WARNINGS:
        note(f"... and {len(lines) - _MOST_WARNINGS:,} more, in the report and suspects.csv.")
