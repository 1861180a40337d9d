"""A session as the JSON that the page draws."""

import json
from hashlib import sha256
from math import isnan
from typing import Any

import numpy as np

from fewmark.arrays import Array
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.labelling import Session, marks
from fewmark.labelling.marks import Sheet
from fewmark.web import downloads, pictures

Json = dict[str, Any]


def specimen_view(specimen: Specimen) -> list[Json]:
    radii = np.zeros(len(specimen.points)) if specimen.radius is None else np.nan_to_num(specimen.radius, posinf=0)
    return [
        {"point": point, "radius": radius, "kind": kind}
        for point, radius, kind in zip(
            _points(specimen.points), (radii * marks.unreviewed(specimen)).tolist(), marks.kinds(specimen)
        )
    ]


def stamp(sheet: Sheet) -> str:
    """Differs whenever what a person sees of an image differs, so that an edit can say what it was made to."""
    content = [(one.scheme.names, _points(one.points), marks.sources(one), one.scale, one.unit) for one in sheet]
    return sha256(json.dumps(content).encode()).hexdigest()[:24]


def sheet_view(session: Session, name: str, sheet: Sheet, version: str) -> Json:
    try:
        size, deep = session.folder.image(name).pixels.shape[::-1], pictures.is_deep(session.folder, name)
    except FewmarkError:  # the request for its picture will tell the reason
        size, deep = (1, 1), False
    scheme, state = session.document.scheme, session.state(name)
    return {
        "name": name,
        "stamp": stamp(sheet),
        "version": version,
        "state": "proposed" if state == "new" and marks.present(sheet[0]).any() else state,
        "lost": any(len(one.points) and (marks.doubtful(one) & marks.present(one)).all() for one in sheet),
        "notes": [note for note in _notes(session, name) if name in note],
        "size": size,
        "deep": deep,
        "scale": sheet[0].scale,
        "unit": sheet[0].unit,
        "names": scheme.names,
        "curves": [{"indices": list(map(int, curve.indices)), "closed": curve.closed} for curve in scheme.curves],
        "specimens": [specimen_view(one) for one in sheet],
    }


def version_of(session: Session) -> str:
    """Changes with every edit and every new model."""
    return f"{session.journal.revision}.{session.learner.generation}.{id(session.located)}"


def status_view(session: Session) -> Json:
    document, folder, model = session.document, session.folder, session.model
    return {
        "version": version_of(session),
        "listing": f"{version_of(session)}.{len(folder.paths)}.{len(folder.unreadable)}",
        "file": str(session.file.path),
        "total": len(folder.paths),
        "done": sum(document.is_done(name) for name in document.sheets if name in folder.paths),
        "remaining": len(session.waiting()),
        "predictions": len(session.located) + len(session.imported),
        "corrections": document.corrections(),
        "model": model and {"images": model.images, "error": _number(model.locator.expected_error)},
        "training": session.learner.training,
        "problem": session.learner.problem,
        "can_undo": bool(session.journal.past),
        "can_redo": bool(session.journal.future),
        "reference": _reference(session),
        "formats": list(downloads.FORMATS.items()),
    }


def images_view(session: Session) -> list[tuple[str, str]]:
    model = session.model
    suspects = set(model.locator.suspects) if model and model.images else set()
    return [(name, "suspect" if name in suspects else session.state(name)) for name in session.folder.paths]


def _notes(session: Session, name: str) -> tuple[str, ...]:
    """What training has to say, if it finds this image's labels odd."""
    model = session.model
    return model.locator.notes if model and model.images and name in model.locator.suspects else ()


def _reference(session: Session) -> Json | None:
    """The first of the accepted specimens with the most points."""
    specimen = max(session.examples(), key=lambda one: marks.present(one).sum(), default=None)
    return None if specimen is None else {"name": specimen.name, "points": _points(specimen.points)}


def _number(value: float | None) -> float | None:
    """JSON has no NaN."""
    return None if value is None or isnan(value) else value


def _points(points: Array) -> list[list[float] | None]:
    return [None if isnan(x) else [x, y] for x, y in points.tolist()]
