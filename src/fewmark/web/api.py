"""What the page may ask of a session. Each method takes a request's JSON and gives the answer's."""

import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

from fewmark.errors import FewmarkError
from fewmark.labelling import Conflict, Session
from fewmark.web import downloads, views
from fewmark.web.views import Json

# Each edit that the page may make, with the types of the arguments that follow the image's name.
_EDITS: dict[str, dict[str, type]] = {
    "place": {"landmark": str, "point": list, "specimen": int, "snap": bool},
    "mark_missing": {"landmark": str, "specimen": int},
    "restore": {"landmark": str, "specimen": int},
    "trace": {"landmark": str, "stroke": list, "specimen": int, "snap": bool},
    "redraw": {"landmark": str, "stroke": list, "specimen": int, "snap": bool},
    "add_outline": {"stroke": list, "points": int, "closed": bool, "ends": list, "specimen": int, "snap": bool},
    "propose_again": {},
    "add_specimen": {},
    "remove_specimen": {"specimen": int},
    "set_scale": {"start": list, "end": list, "length": float, "unit": str, "everywhere": bool},
    "add_landmark": {"landmark": str, "point": list, "specimen": int},
    "rename_landmark": {"landmark": str, "to": str},
    "remove_landmark": {"landmark": str},
    "join": {"landmarks": list, "closed": bool},
    "unjoin": {"landmark": str},
    "accept": {},
    "skip": {},
}


def fields(body: Json, **types: type) -> Json:
    """The named values of a request, checked."""
    for key, kind in types.items():
        if type(body.get(key)) not in ((int, float) if kind is float else (kind,)):
            raise FewmarkError(f"The request needs {key!r}, of type {kind.__name__}.")
    return {key: body[key] for key in types}


class Api:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._current: str | None = None
        self._locating: tuple[int, int] | None = None
        self._located = ""

    def in_turn(self, method: Callable[[Json], Any]) -> Callable[[Json], Any]:
        """A session serves one thread at a time."""

        def locked(body: Json) -> Any:
            with self.session.lock:
                return method(body)

        return locked

    def status(self, body: Json) -> Json:
        return views.status_view(self.session) | {"locating": self._locating, "located": self._located}

    def images(self, body: Json) -> list[tuple[str, str, str]]:
        return views.images_view(self.session)

    def open(self, body: Json) -> Json:
        """The image named, or else the one last shown, or else the next to label."""
        if body.get("rescan"):
            self.session.rescan()
        if body.get("name") is not None:
            return self._show(**fields(body, name=str))
        return self._show(self._current if self._current in self.session.folder.paths else self.session.next())

    def step(self, body: Json) -> Json:
        name, by = fields(body, name=str, by=int).values()
        names = self.session.listing()
        return self._show(names[(names.index(name) + by) % len(names)] if name in names else None)

    def refit(self, body: Json) -> list[Json]:
        return views.specimen_view(self.session.refit(**fields(body, name=str, landmark=str, point=list, specimen=int)))

    def export_summary(self, body: Json) -> Json:
        return downloads.summary(self.session, *fields(body, format=str, predictions=bool).values())

    def edit(self, body: Json) -> Json:
        action, name, stamp = fields(body, action=str, name=str, stamp=str).values()
        if action not in _EDITS:
            raise FewmarkError(f"There is no edit called {action!r}.")
        if stamp != views.stamp(self.session.sheet(name)):
            raise Conflict(
                f"{name} has just changed, in another tab or by a newer model. Look again, then repeat that."
            )
        getattr(self.session, action)(name, **fields(body, **_EDITS[action]))
        return self._show((self.session.next() or name) if action in ("accept", "skip") else name)

    def undo(self, body: Json) -> Json:
        return self._show(self.session.undo())

    def redo(self, body: Json) -> Json:
        return self._show(self.session.redo())

    def locate_rest(self, body: Json) -> Json:
        if self._locating is None:
            self._locating = (0, len(self.session.waiting()))
            threading.Thread(target=self._locate, name="fewmark locate", daemon=True).start()
        return self.open(body)

    def _locate(self) -> None:
        session = self.session
        self._located = "Locating failed. The terminal has the details."
        try:
            found = session.locate_rest(lambda step, done, total: setattr(self, "_locating", (done, total)))
            with session.lock:
                states = Counter(map(session.state, {one.name for one in found}))
            self._located = (
                f"Located {states.total():,}: {states['check']:,} to check, "
                f"{states['failed'] + states['unreadable']:,} not found."
            )
        except FewmarkError as error:
            self._located = str(error)
        finally:
            self._locating = None

    def _show(self, name: str | None) -> Json:
        session = self.session
        self._current = name = name or next(iter(session.folder.paths), "")
        # Taken first, so that a model which arrives during the search still counts as news.
        version = views.version_of(session)
        return {"sheet": views.sheet_view(session, name, session.open(name), version), "status": self.status({})}
