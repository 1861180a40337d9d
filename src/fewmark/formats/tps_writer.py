"""Writing TPS that tpsDig, MorphoJ and geomorph read alike."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fewmark.arrays import Array
from fewmark.data.checks import describe
from fewmark.data.matching import is_image_name, without_ending
from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.data.units import millimetres, unit_symbol
from fewmark.errors import FewmarkError
from fewmark.formats import tps
from fewmark.formats.frames import y_up
from fewmark.formats.tables import key, writing
from fewmark.formats.text import decimal

_KEYS = ("IMAGE", "ID", "SCALE")


def write(specimens: Sequence[Specimen], path: Path, missing: str = "NA") -> None:
    """`missing` stands for each coordinate of a missing point: "NA" for geomorph, "-1" for tpsDig."""
    starts, joins = _curve_layout(specimens[0].scheme)
    units = Counter(unit_symbol(one.unit) for one in specimens if millimetres(one.unit) > 0)
    unit = units.most_common(1)[0][0] if units else None
    taken: set[str] = set()
    with writing(path) as file:
        for index, specimen in enumerate(specimens, 1):
            has_image = specimen.image is not None or is_image_name(specimen.name)
            own = next((cell for title, cell in specimen.attributes.items() if key(title) == "id"), "")
            identity = (has_image and own) or without_ending(specimen.name)
            while has_image and identity in taken:  # R makes the IDs row names, which must differ
                identity += f"_{index}"
            taken.add(identity)
            points, remarks = _as_stored(specimen, has_image)
            scale, scaled = _scale(specimen, unit)
            values = zip(_KEYS, (specimen.name * has_image, identity, decimal(scale) if scale else ""))
            remarks = [specimen.attributes.get("COMMENT", ""), *remarks, *scaled, *joins]
            lines = _point_lines(points, starts, missing) + _key_lines({name: text for name, text in values if text})
            lines += [f"VARIABLES={text}" for text in [specimen.attributes.get("VARIABLES")] if text]
            lines += [f"COMMENT={'; '.join(filter(None, remarks))}"] * any(remarks)
            if any(re.search(r"[\r\n]", line) for line in lines[-5:]):
                raise FewmarkError(f"{describe(specimen)} has a line break in its name or ID. TPS cannot hold that.")
            file.write("\n".join(lines) + "\n")


def _as_stored(specimen: Specimen, has_image: bool) -> tuple[Array, list[str]]:
    """Its points with y up and on square pixels, and the remarks that let them be read back."""
    points, remarks = specimen.points, []
    if points.shape[1] == 2:
        if specimen.frame != "image" or (has_image and _is_in_pixels(specimen)):
            points = y_up(specimen)
        else:
            remarks.append(tps.NOT_FLIPPED)
    if isinstance(specimen.stretch, tuple):
        remarks.append(tps.STRETCHED.format(decimal(specimen.stretch[1])))
    return points * specimen.stretch, remarks


def _is_in_pixels(specimen: Specimen) -> bool:
    """Procrustes coordinates are centred on the origin, and lengths have a unit that needs no scale."""
    is_centred = np.all(abs(np.nansum(specimen.points, axis=0)) < 1e-4 * np.nansum(abs(specimen.points)))
    return not (is_centred or (millimetres(specimen.unit) > 0 and not specimen.scale))


def _scale(specimen: Specimen, unit: str | None) -> tuple[float | None, list[str]]:
    """TPS has no unit, so other programs take every scale to be in the same one."""
    if not (unit and millimetres(specimen.unit) > 0):
        return specimen.scale, []
    return (specimen.scale or 1.0) * millimetres(specimen.unit) / millimetres(unit), [tps.UNIT.format(unit)]


def _key_lines(values: dict[str, str]) -> list[str]:
    """geomorph takes a key from the first line that holds its letters, so IMAGE=ID07.jpg must follow ID=."""
    order = sorted(values, key=lambda name: sum(other in values[name] for other in _KEYS if other != name))
    return [f"{name}={values[name]}" for name in order]


def _curve_layout(scheme: Scheme) -> tuple[list[int], list[str]]:
    """Where each curve's own points start, and remarks on the fixed landmarks that curves run between.

    TPS holds curves only behind the fixed landmarks, one after the other. Any others are written as fixed landmarks,
    since moving their points would renumber them.
    """
    for joined in (False, True):
        own = [curve.inner if joined else curve.indices for curve in scheme.curves]
        fixed = len(scheme.names) - sum(map(len, own))
        ends = [(curve.path[0], curve.path[-1]) for curve in scheme.curves]
        if joined:
            fits = fixed > 1 and all(own) and all(max(pair) < fixed for pair in ends)
        else:
            fits = fixed > 0 and not any(curve.closed for curve in scheme.curves)
        if fits and [index for indices in own for index in indices] == list(range(fixed, len(scheme.names))):
            joins = [tps.JOINED.format(number, a + 1, b + 1) for number, (a, b) in enumerate(ends, 1) if joined]
            return [indices[0] for indices in own], joins
    return [], []


def _point_lines(points: Array, starts: list[int], missing: str) -> list[str]:
    # A real point at -1 -1 moves by a hair, lest it be read as missing.
    points = np.where((abs(points + 1) < 1e-13).all(axis=1, keepdims=True), -1 - 1e-12, points)
    rows = [" ".join(map(decimal, point)).replace("nan", missing) for point in points.tolist()]
    fixed, *ends = [*starts, len(rows)]
    lines = [f"{'LM' if points.shape[1] == 2 else 'LM3'}={fixed}", *rows[:fixed]]
    lines += [f"CURVES={len(starts)}"] * bool(starts)
    for start, end in zip(starts, ends):
        lines += [f"POINTS={end - start}", *rows[start:end]]
    return lines
