"""Writing specimens in the format that a file's name asks for."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fewmark import files
from fewmark.arrays import AnyPath
from fewmark.data.checks import points_like
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats import coco, deeplabcut, dlib, folders, native_writer, pts, slicer, tps_writer, wide
from fewmark.formats.frames import in_image_frame


@dataclass(frozen=True)
class Format:
    name: str
    ending: str
    write: Callable[..., None] | None = None
    text: Callable[[Specimen], str] | None = None
    """In place of `write`, where a file holds one specimen."""
    flat: bool = False
    """Whether it holds 2-D points only."""
    keeps_frame: bool = False
    """Whether its writer sees to frames other than the image's."""
    keeps_scale: bool = False
    attributes: tuple[str, ...] | None = ()
    """The titles of those that it holds, in lower case; None for all."""
    options: tuple[str, ...] = ()
    """The arguments of the module's `write` that its writer takes too."""

    def keeps(self, attribute: str) -> bool:
        return self.attributes is None or attribute.lower() in self.attributes


NATIVE = Format("the native table", ".csv", keeps_frame=True, keeps_scale=True, attributes=None)
_DEEPLABCUT = Format("DeepLabCut CSV", ".dlc.csv", deeplabcut.write, attributes=("video", "individual"))
_FORMATS = (
    _DEEPLABCUT,
    NATIVE,
    Format(
        "TPS",
        ".tps",
        tps_writer.write,
        keeps_frame=True,
        keeps_scale=True,
        attributes=("id", "comment", "variables"),
        options=("missing",),
    ),
    Format("Slicer markups", ".mrk.json", text=slicer.json_text, keeps_scale=True, attributes=None),
    Format("iBUG points", ".pts", text=pts.text),
    Format("dlib XML", ".xml", dlib.write, flat=True, options=("beside",)),
    Format("COCO keypoints", ".json", coco.write, flat=True, attributes=None),
    Format("MorphoJ text", ".txt", wide.write_morphoj, keeps_frame=True),
)


def output_format(path: AnyPath, dimensions: int = 2) -> Format:
    """The format that `write` would use. Refuses an unknown ending, or one that cannot hold `dimensions`."""
    name = Path(path).name.lower()
    found = next((one for one in _FORMATS if name.endswith(one.ending)), None)
    if found is None:
        endings = ", ".join(f"{one.ending} ({one.name})" for one in sorted(_FORMATS, key=lambda one: one is not NATIVE))
        raise FewmarkError(f"{path}: its ending names no format that fewmark writes. Use one of {endings}.")
    if found.flat and dimensions != 2:
        raise FewmarkError(f"{path}: {found.name} cannot hold 3-D points. Use .csv, .tps, .mrk.json or .txt.")
    return _DEEPLABCUT if re.fullmatch(r"collecteddata.*\.csv", name) else found


def check_output(
    path: AnyPath, command: str, inputs: Iterable[AnyPath] = (), dimensions: int = 2, force: bool = False
) -> None:
    """Before long work: `files.check_output` for a label file or a folder of them, and a check of the ending."""
    if not (output_format(path, dimensions).text and Path(path).is_dir()):
        files.check_output(path, command, inputs, force)
        return
    given = {Path(one).resolve() for one in inputs}
    for member in folders.members(Path(path)):
        is_input = given & {member.resolve(), Path(path).resolve()}
        files.check_output(member, command, [member] if is_input else [], force)


def record_output(path: AnyPath, command: str) -> None:
    """After `write`: `files.record_output` for a label file or a folder of them."""
    for member in folders.members(Path(path)) if Path(path).is_dir() else [path]:
        files.record_output(member, command)


def write(specimens: Iterable[Specimen], path: AnyPath, *, missing: str = "NA", beside: AnyPath | None = None) -> None:
    """Write specimens in the format of the ending; nothing changes on disk unless all of it succeeds.

    Where a file holds one specimen (.pts, .mrk.json), several make a folder of that name with a file for each.

    missing: a missing coordinate in TPS: "NA" as geomorph has it, "-1" as tpsDig does, or "NaN".
    beside: the folder from which dlib's XML names its images, if the file will be moved there.
    """
    path, chosen = Path(path), output_format(path)
    if chosen is NATIVE:
        native_writer.write(specimens, path)
        return
    every = _prepared(list(specimens), chosen, path)
    if chosen.write:
        given = {"missing": missing, "beside": beside}
        chosen.write(every, path, **{name: given[name] for name in chosen.options})
    elif chosen.text:
        folders.write(every, path, chosen.ending, chosen.text)


def _prepared(specimens: list[Specimen], chosen: Format, path: Path) -> list[Specimen]:
    """In one order of landmarks, in a frame that the format can hold, and with no guess where a fit failed."""
    if not specimens:
        raise FewmarkError(f"{path}: there are no specimens to write.")
    first = specimens[0]
    output_format(path, first.points.shape[1])
    alike = (
        replace(one, scheme=first.scheme, points=points_like(one, first) * (np.nan if one.failed else 1.0))
        for one in specimens
    )
    return list(alike if chosen.keeps_frame else map(in_image_frame, alike))
