"""The folder that `fewmark shapes` fills. A run replaces what an earlier one wrote, and nothing else."""

from collections.abc import Sequence
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path

from fewmark import files
from fewmark.analysis import Analysis, export
from fewmark.analysis.tables import MOST_PAIRED, TABLES, write_tables
from fewmark.errors import FewmarkError
from fewmark.report.shapes import write_report
from fewmark.report.shapes_figures import FIGURE_FILES, write_figures
from fewmark.shape.draws import Draws

REPORT = "report.html"
_COMMAND, _TPS = "shapes", "coordinates.tps"
_FOLDERS = {"geomorph": export.GEOMORPH_FILES, "figures": FIGURE_FILES, "meshes": export.MESH_FILES}
_NAMES = (*TABLES, REPORT, _TPS, *(f"{folder}/{name}" for folder, names in _FOLDERS.items() for name in names))


def check_folder(output: Path, inputs: Sequence[Path], force: bool = False) -> None:
    """Refuse a folder in which the results would replace, or pass for, files of the user's."""
    for folder in (output, *(output / name for name in _FOLDERS)):
        if folder.exists() and not folder.is_dir():
            raise FewmarkError(f"{folder}: is a file. Give another folder for the results.")
    for path in inputs:
        if path.is_dir() and output.resolve().is_relative_to(path.resolve()):
            raise FewmarkError(f"{output}: is within {path}, where the results would pass for labels. Choose another.")
    for name in _NAMES:
        files.check_output(output / name, _COMMAND, inputs, force=force)


def write_folder(
    analysis: Analysis, output: Path, inputs: Sequence[Path], figures: bool = True
) -> tuple[list[Path], list[str]]:
    """Fill a folder that has passed `check_folder`. Gives the files, and notes on any that could not be written."""
    notes = []
    if len(analysis.specimens) > MOST_PAIRED:
        notes.append(f"pairs.csv is written for up to {MOST_PAIRED:,} specimens. For more, see `procrustes_distances`.")
    models = []
    with suppress(FewmarkError), closing(Draws(inputs)) as draws:  # only the names are wanted, so damage does no harm
        models = list(dict.fromkeys(filter(None, draws.models)))
    try:
        written = [*write_tables(analysis, output), output / _TPS, output / REPORT]
        export.write_coordinates(analysis, output / _TPS)
        write_report(analysis, output / REPORT, [path.name or str(path) for path in inputs], models)
        written += export.write_geomorph(analysis, output / "geomorph")
        if figures:
            written += write_figures(analysis, output / "figures")
        if analysis.scheme.surfaces and find_spec("trimesh"):
            written += export.write_meshes(analysis, output / "meshes")
        elif analysis.scheme.surfaces:
            notes.append('The mean and the modes are written as meshes after `pip install ".[medical]"` in a clone.')
        for stale in {output / name for name in _NAMES} - set(written):
            stale.unlink(missing_ok=True)
    finally:  # so that a run that is interrupted does not block the next
        for path in filter(Path.is_file, (output / name for name in _NAMES)):
            files.record_output(path, _COMMAND)
    return written, notes
