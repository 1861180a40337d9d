"""A session as the JSON that the page draws."""

import json
from collections import deque
from hashlib import sha256
from math import isnan
from typing import Any

import numpy as np

from fewmark.arrays import Array
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.labelling import Session, marks
from fewmark.labelling.marks import Sheet
from fewmark.labelling.scales import Scale
from fewmark.labelling.undoing import Step
from fewmark.locator.status import NOT_FOUND, REASONS
from fewmark.web import downloads, pictures

Json = dict[str, Any]

_REASONS = REASONS | {marks.NOT_LOCATED: "This landmark was added after the image was located."}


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
        size, deep = session.folder.image(name).sizes, pictures.is_deep(session.folder, name)
    except FewmarkError:  # the request for its picture will tell the reason
        size, deep = (1, 1), False
    document, state, scale = session.document, session.state(name), Scale.of(sheet[0])
    reason = _reason(document.sheet(name) if state == "failed" else sheet)
    curves, outlines = document.scheme.curves, document.outlines
    return {
        "name": name,
        "stamp": stamp(sheet),
        "version": version,
        "state": "proposed" if state == "new" and marks.present(sheet[0]).any() else state,
        "lost": reason == NOT_FOUND and bool(marks.present(sheet[0]).any()),
        "notes": [note for note in _notes(session, name) if name in note],
        "size": size,
        "deep": deep,
        "reason": _REASONS.get(reason, reason),
        "scale": scale and scale._asdict() | {"shared": scale == document.scale},
        "names": document.scheme.names,
        "curves": [
            {"indices": list(map(int, curve.indices)), "closed": curve.closed, "even": curve in outlines}
            for curve in curves
        ],
        "specimens": [specimen_view(one) for one in sheet],
    }


def version_of(session: Session) -> str:
    """Changes with every edit, every new model and every proposal that comes late."""
    return f"{session.edits.revision}.{session.learner.generation}.{session.searched}"


def status_view(session: Session) -> Json:
    document, folder, model = session.document, session.folder, session.model
    return {
        "version": version_of(session),
        "listing": f"{version_of(session)}.{len(folder.paths)}.{len(folder.unreadable)}",
        "file": str(session.file.path),
        "total": len(folder.paths),
        "done": sum(document.is_done(name) for name in document.labels if name in folder.paths),
        "remaining": len(session.waiting()),
        "predictions": len(document.predictions),
        "corrections": document.corrections(),
        "model": model and {"images": model.images, "error": _number(model.locator.expected_error), "slow": model.slow},
        "training": session.learner.training,
        "improving": session.learner.improving,
        "searching": session.searches.busy,
        "problem": session.learner.problem,
        "undo": _last(session.edits.past),
        "redo": _last(session.edits.future),
        "reference": _reference(session),
        "formats": list(downloads.offered(session).items()),
    }


def images_view(session: Session) -> list[tuple[str, str, str]]:
    """Each image's name and state, and a flagged prediction's reason."""
    model = session.model
    rows: list[tuple[str, str, str]] = []
    suspects = set(model.locator.suspects) if model and model.images else set()
    for name in session.listing():
        state = session.state(name)
        reason = _reason(session.document.sheet(name)) if state in ("check", "failed") else ""
        rows.append((name, "suspect" if name in suspects and state == "done" else state, reason))
    return rows


def _reason(sheet: Sheet) -> str:
    """The gravest, if there is any."""
    reasons = {reason for one in sheet for reason in one.reasons or () if reason}
    return next((reason for reason in _REASONS if reason in reasons), min(reasons, default=""))


def _last(steps: deque[Step]) -> str | None:
    return f"{steps[-1].edit} in {steps[-1].image}" if steps else None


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
