"""The columns of a table of landmarks, whether a row is a landmark or a specimen."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import count, repeat
from typing import Any, get_args

import numpy as np

from fewmark.arrays import Array
from fewmark.data.specimen import Frame, Specimen
from fewmark.data.units import PIXELS, inverse_unit
from fewmark.formats.tables import Sheet, cleaned, in_brackets, title_unit
from fewmark.formats.text import LabelFile, is_number, number

TRUTH = dict.fromkeys(("true", "yes", "1", "t", "y"), True) | dict.fromkeys(("false", "no", "0", "f", "n"), False)
ARROW_BYTES = 4 * 2**20
"""From this size, Arrow's parser saves more time than it takes to import."""

_NEEDS_CARE = re.compile(r'\0 +"|[\r\n]')

Parser = Callable[[str], Any]
"""From a cell's text to its value. Its ValueError says what the cell should hold."""


def one_of(choices: Sequence[str], default: str) -> Parser:
    def parse(text: str) -> str:
        if text and text.lower() not in choices:
            raise ValueError(f"one of {', '.join(choices)}, or rename the column")
        return text.lower() or default

    return parse


def optional(text: str) -> str | None:
    return text or None


def _object(text: str) -> int | str:
    return int(number(text)) if is_number(text) and number(text).is_integer() else text or 1


def _positive(text: str) -> float | None:
    if not is_number(text) or number(text) <= 0:
        raise ValueError("a positive number, or nothing")
    return None if math.isnan(number(text)) else number(text)


def _mirrored(text: str) -> bool | None:
    if text.lower() not in (*TRUTH, "", "na"):
        raise ValueError("true or false")
    return TRUTH.get(text.lower())


PER_SPECIMEN: dict[str, Parser] = {
    "object": _object,
    "scale": _positive,
    "scale_y": _positive,
    "unit": lambda text: None if text in ("", "NA") else text,
    "subject": optional,
    "mirrored": _mirrored,
    "frame": one_of(get_args(Frame), "image"),
    "image_width": _positive,
    "image_height": _positive,
    "coordinate_system": one_of(("lps", "ras"), "lps"),
}


@dataclass(frozen=True)
class Factor:
    """A column of few distinct values: row i holds values[codes[i]]."""

    values: list[Any]
    codes: Array

    @classmethod
    def of(cls, cells: Iterable[Any]) -> "Factor":
        """With the values in order of appearance."""
        seen: dict[Any, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(seen.__getitem__, cells), np.int32)
        return cls(list(seen), codes)

    def take(self, rows: Array | slice = slice(None)) -> list[Any]:
        return np.array(self.values, dtype=object)[self.codes[rows]].tolist()

    def tuples(self, rows: Array) -> list[tuple[Any, ...]]:
        """The values in each of (m, n) rows. Equal tuples are one object, which saves time and memory."""
        codes = np.ascontiguousarray(self.codes[rows], np.int32)
        patterns = Factor.of(codes.view(f"V{4 * codes.shape[1]}").ravel().tolist())
        distinct = [tuple(map(self.values.__getitem__, memoryview(one).cast("i"))) for one in patterns.values]
        return list(map(distinct.__getitem__, patterns.codes.tolist()))

    def recoded(self, values: Iterable[Any]) -> "Factor":
        """With other values in place of its own, some of which may be equal."""
        merged = Factor.of(values)
        return Factor(merged.values, self.codes if len(merged.values) == len(self.values) else merged.codes[self.codes])

    def parsed(self, parse: Parser, file: LabelFile, lines: Array | Sequence[int], title: str) -> "Factor":
        values = []
        try:
            for cell in self.values:
                values.append(parse(cleaned(cell)))
        except ValueError as wanted:
            line = lines[int(np.argmax(self.codes == len(values)))]
            raise file.error(line, f"the {title} column holds {cell[:40]!r}. Write {wanted}.") from None
        return self.recoded(values)


Columns = tuple[Array, dict[int, Array], dict[int, Factor]]
"""Each row's line, then by their indices the columns of numbers and the columns of text."""


def read_columns(sheet: Sheet, numeric: Sequence[int], texts: Sequence[int]) -> Columns:
    sheet.refuse_totals()
    if len(sheet.file.content) >= ARROW_BYTES and (columns := _by_arrow(sheet, numeric, texts)):
        return columns
    seen: dict[int, dict[str, int]] = {column: defaultdict(count().__next__) for column in texts}
    every_line, values = [], []
    codes: dict[int, list[Array]] = defaultdict(list)
    for lines, cells in sheet.blocks(needed=1 + max(numeric)):
        every_line.append(np.fromiter(lines, np.int32, len(lines)))
        words = [cell for column in numeric for cell in cells[column]]
        values.append(sheet.numbers(words, list(lines) * len(numeric)).reshape(len(numeric), -1))
        for column in texts:
            codes[column].append(np.fromiter(map(seen[column].__getitem__, cells[column]), np.int32, len(lines)))
    if not every_line:
        raise sheet.file.no_landmarks("no rows follow the header. Label at least one image.", sheet.line)
    factors = {column: Factor(list(seen[column]), np.concatenate(codes[column])) for column in texts}
    return np.concatenate(every_line), dict(zip(numeric, np.hstack(values))), factors


def _by_arrow(sheet: Sheet, numeric: Sequence[int], texts: Sequence[int]) -> Columns | None:
    """None unless every line is one plain row: `Sheet.blocks` tidies the others, or names what is wrong with them."""
    import pyarrow as pa
    from pyarrow import csv

    if sheet.separator == " " or not texts:
        return None
    kinds = {str(column): pa.float64() for column in numeric}
    kinds |= {str(column): pa.dictionary(pa.int32(), pa.string()) for column in texts}
    titles = list(map(str, range(len(sheet.header))))
    content = sheet.file.content
    blank = len(tail := content[-4096:]) - len(tail.rstrip(b"\r\n"))
    try:
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)[: len(content) - blank]),
            csv.ReadOptions(use_threads=False, skip_rows=sheet.line, column_names=titles),
            csv.ParseOptions(delimiter=sheet.separator, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=kinds, include_columns=list(kinds), null_values=["", "NA"], check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    values = {column: table[str(column)].to_numpy() for column in numeric}
    encoded = {column: table[str(column)].combine_chunks() for column in texts}
    factors = {column: Factor(one.dictionary.to_pylist(), one.indices.to_numpy()) for column, one in encoded.items()}
    if (
        not len(table)
        or not all(map(str.strip, factors[min(texts)].values))
        or any(_NEEDS_CARE.search("\0".join(["", *factor.values])) for factor in factors.values())
        or any(np.isinf(column).any() for column in values.values())
    ):
        return None
    return np.arange(len(table), dtype=np.int32) + sheet.line + 1, values, factors


def as_specimens(sheet: Sheet, axes: Iterable[int], shapes: Array, cells: dict[str, Any]) -> list[Specimen]:
    """From (m, n, d) `shapes`, read from the columns `axes`.

    `cells` holds a value for each specimen under each title: one of PER_SPECIMEN, or another field of Specimen.
    """
    if shapes.shape[2] == 3 and "coordinate_system" in cells:
        shapes[np.array(cells["coordinate_system"]) == "ras", :, :2] *= -1
    if {"image_width", "image_height"} <= cells.keys():
        sizes = zip(cells["image_width"], cells["image_height"])
        cells["image_size"] = [size if all(size) else None for size in sizes]
    if any(isinstance(value, str) for value in cells.get("object", ())):
        cells["object"] = (Factor.of(cells["object"]).codes + 1).tolist()
    cells |= {"points": shapes} | _units(sheet, axes, cells)
    cells.setdefault("attributes", iter(dict, None))
    columns = (cells.get(field.name, repeat(field.default)) for field in fields(Specimen))
    return list(map(Specimen, *columns))


def _units(sheet: Sheet, axes: Iterable[int], cells: dict[str, Any]) -> dict[str, Any]:
    """The units and scales, after what titles such as "x (mm)" and "scale (um/px)" say."""
    units = sorted({unit for column in axes if (unit := title_unit(sheet.header[column]))})
    if len(units) > 1:
        raise sheet.file.error(sheet.line, f"its coordinates are in {' and '.join(units)}. Give them all in one unit.")
    if units and units != [PIXELS]:
        return {"unit": repeat(units[0]), "scale": repeat(None), "scale_y": repeat(None)}
    column = sheet.column("scale")
    if column is None or "scale" not in cells:
        return {}
    stated = in_brackets(sheet.header[column])
    unit = stated if inverse_unit(stated) else title_unit(sheet.header[column])
    own = cells.get("unit") or [scale and unit for scale in cells["scale"]]
    lengths = {one: length for one in set(own) if (length := inverse_unit(one))}
    if not lengths:
        return {"unit": own}
    # 50 px/mm is a scale of 0.02 mm.
    turned = {
        title: [scale and 1 / scale if one in lengths else scale for scale, one in zip(cells[title], own)]
        for title in cells.keys() & {"scale", "scale_y"}
    }
    return turned | {
        "unit": [scale and lengths[one] if one in lengths else one for scale, one in zip(cells["scale"], own)]
    }
