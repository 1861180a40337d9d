"""Which reader a file needs."""

from fewmark.data.specimen import Specimen
from fewmark.formats import native, tps
from fewmark.formats.tables import Sheet
from fewmark.formats.text import LabelFile

ENDINGS = (".csv", ".tps")
SPARSE: set[str] = set()


def without_label_ending(name: str) -> str:
    return next((name[: -len(ending)] for ending in ENDINGS if name.lower().endswith(ending)), name)


def read_file(file: LabelFile) -> tuple[str, list[Specimen]]:
    if file.path.suffix.lower() == ".tps":
        return "tps", tps.read(file)
    if sheet := Sheet.find(file.path, native.is_header):
        return "csv", native.read(file, sheet)
    raise file.no_landmarks("it has no header such as image,landmark,x,y.")
