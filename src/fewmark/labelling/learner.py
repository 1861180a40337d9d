"""Training in the background, so that nothing waits for it."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf

from fewmark.data.scheme import Scheme
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.locator import Locator, train

Afterwards = Callable[[Locator, Callable[[], bool]], None]
"""Given each new model, and a way to ask whether a newer one is wanted."""


@dataclass(frozen=True, eq=False)
class Model:
    locator: Locator
    images: int
    """How many of the session's images it learnt from; 0 for a model that was given."""


class Learner:
    """Always works towards the latest examples: those that came and went meanwhile are passed over."""

    def __init__(self, given: Locator | None, afterwards: Afterwards, jobs: int) -> None:
        self.problem: str | None = None
        """Why the latest examples gave no model."""
        self.generation = 0
        self._given = None if given is None else Model(given, 0)
        self._own: Model | None = None
        self._afterwards, self._jobs = afterwards, jobs
        self._lesson: object = None
        self._examples: Sequence[Specimen] = ()
        self._asked = self._trained = self._finished = 0
        self._closed = False
        self._changed = threading.Condition()
        threading.Thread(target=self._work, name="fewmark learner", daemon=True).start()

    @property
    def training(self) -> bool:
        return self._trained < self._asked and bool(self._examples)

    def model(self, scheme: Scheme) -> Model | None:
        """The best model for these landmarks."""
        own, given = (
            one if one and set(one.locator.scheme.names) == set(scheme.names) else None
            for one in (self._own, self._given)
        )
        return given if given and not (own and _surpasses(own.locator, given.locator)) else own

    def teach(self, examples: Sequence[Specimen]) -> None:
        """Learn from these and no others, unless that was asked already."""
        lesson = [(one.name, one.scheme, one.points.tobytes(), one.mirrored) for one in examples]
        with self._changed:
            if lesson != self._lesson:
                self._lesson, self._examples = lesson, examples
                self._asked += 1
                self._changed.notify_all()

    def wait(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._finished == self._asked)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._finished < self._asked)
                if self._closed:
                    return
                asked, examples = self._asked, self._examples
            try:
                self._learn(asked, examples)
            except FewmarkError as error:
                self.problem = str(error)
            except Exception as error:
                # Labelling by hand must go on, whatever befalls the model.
                logging.getLogger(__name__).exception("Training failed")
                self.problem = f"Training failed ({error}). Your labels are safe."
            with self._changed:
                self._trained = self._finished = asked
                self._changed.notify_all()

    def _learn(self, asked: int, examples: Sequence[Specimen]) -> None:
        own = None
        if examples:
            locator = train(examples, jobs=self._jobs, progress=self._stop_if_closed)
            own = Model(locator, len({one.name for one in examples}))
        self._own, self.problem, self._trained = own, None, asked
        self.generation += 1
        if model := self.model(examples[0].scheme) if examples else self._given:
            self._afterwards(model.locator, lambda: self._closed or self._asked > asked)

    def _stop_if_closed(self, step: str, done: int, total: int) -> None:
        if self._closed:
            raise FewmarkError("The session was closed.")


def _surpasses(own: Locator, given: Locator) -> bool:
    """Accepted proposals flatter a model's expected error, so it must also have enough examples."""
    return 2 * own.examples >= given.examples and (own.expected_error or inf) <= (given.expected_error or inf)
