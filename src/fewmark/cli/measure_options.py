"""The options that define measures, for `measure` and `evaluate`, and those that `measure` shares with `shapes`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from fewmark.shape.measures import Measure


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False, rich_help_panel="Measures")


Distance = Annotated[list[str] | None, _option("--distance", "NAME=A,B", "The distance between two landmarks.")]
Angle = Annotated[list[str] | None, _option("--angle", "NAME=A,B,C", "The angle at B; with four, between AB and CD.")]
Curve = Annotated[
    list[str] | None, _option("--curve", "NAME=A,B,...", "The length of the line through landmarks; 4..9 is a range.")
]
Area = Annotated[list[str] | None, _option("--area", "NAME=A,B,C,...", "The area of the polygon through landmarks.")]
Ratio = Annotated[
    list[str] | None, _option("--ratio", "NAME=X/Y", "One measure over another, or A,B/C,D for two distances.")
]
Measures = Annotated[
    Path | None, _option("--measures", "FILE", "A text file with a measure on each line, such as: distance length=1,7")
]
Ruler = Annotated[
    str | None,
    typer.Option(
        "--ruler", metavar="A,B=10mm", help="Two landmarks and their distance, which give each image its scale."
    ),
]


def defined(file: Path | None, **options: list[str] | None) -> list["Measure"]:
    """The file's measures, then those of the options, each of which is named after its kind."""
    from fewmark.analysis.measuring import read_measures
    from fewmark.shape.measures import parse_measures

    typed = [f"{kind} {text}" for kind, texts in options.items() for text in texts or ()]
    return parse_measures([*(read_measures(file) if file else ()), *typed])
