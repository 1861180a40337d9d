"""Training in the background: a quick model first, and then one with the pretrained network if that does better."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import inf

from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.labelling.background import Background
from fewmark.labelling.document import Document
from fewmark.locator import Locator, train

_GROWTH = 1.5
"""Once training has found the network no help, it is tried again when there are this many times the examples."""


@dataclass(frozen=True, eq=False)
class Model:
    locator: Locator
    keys: tuple[str, ...]
    """Which of a document's landmarks each of its own is."""
    images: int
    """How many of the session's images it learnt from; 0 for a model that was given."""

    @property
    def slow(self) -> bool:
        """Whether a search takes too long to wait for."""
        return self.locator.pretrained


class Learner:
    def __init__(self, given: Model | None, pretrained: bool | None, jobs: int) -> None:
        self.problem: str | None = None
        """Why the latest examples gave no model, or why it cannot search."""
        self.generation = 0
        self._given, self._pretrained, self._jobs = given, pretrained, jobs
        self._quick: Model | None = None
        self._slow: Model | None = None
        self._declined = 0
        """With how many examples the network was last found no help."""
        self._lesson: object = ((), [])
        self._first, self._second = Background("learner"), Background("network learner")

    @property
    def training(self) -> bool:
        return self._first.busy

    @property
    def improving(self) -> bool:
        """Whether the network is being trained or tried."""
        return self._second.busy

    def models(self, document: Document) -> list[Model]:
        """Those that know all the document's landmarks, the best first."""
        keys = set(document.keys)
        slow, quick, given = (
            one if one and keys and keys.issubset(one.keys) else None for one in (self._slow, self._quick, self._given)
        )
        own = [model for model in (slow, quick) if model]
        if given is None:
            return own
        return [*own, given] if own and _surpasses(own[0].locator, given.locator) else [given, *own]

    def teach(self, examples: Sequence[Specimen], keys: tuple[str, ...]) -> None:
        """Learn from these and no others, unless that was asked already."""
        seen = [(one.name, one.scheme, one.points.tobytes(), one.mirrored) for one in examples]
        if (lesson := (keys if examples else (), seen)) != self._lesson:
            self._lesson = lesson
            self._first.ask(partial(self._learn, examples, keys))

    def wait(self) -> None:
        self._first.wait()
        self._second.wait()

    def close(self) -> None:
        self._first.close()
        self._second.close()

    def _learn(self, examples: Sequence[Specimen], keys: tuple[str, ...]) -> None:
        self.problem = None
        self._quick = self._trained(examples, keys, pretrained=False)
        self.generation += 1
        if self._pretrained is not False:
            self._second.ask(partial(self._improve, examples if self._quick else (), keys))

    def _improve(self, examples: Sequence[Specimen], keys: tuple[str, ...]) -> None:
        if self._slow is None and len(examples) < _GROWTH * self._declined:
            return
        model = self._trained(examples, keys, self._pretrained)
        self._slow, self._declined = (model, 0) if model and model.slow else (None, len(examples))
        self.generation += 1

    def _trained(self, examples: Sequence[Specimen], keys: tuple[str, ...], pretrained: bool | None) -> Model | None:
        try:
            if examples:
                locator = train(examples, pretrained=pretrained, jobs=self._jobs, progress=self._stop_if_closed)
                return Model(locator, keys, len({one.name for one in examples}))
        except FewmarkError as error:
            self.problem = str(error)
        except Exception as error:
            # Labelling by hand must go on, whatever befalls the model.
            logging.getLogger(__name__).exception("Training failed")
            self.problem = f"Training failed ({error}). Your labels are safe."
        return None

    def _stop_if_closed(self, step: str, done: int, total: int) -> None:
        if self._first.closed:
            raise FewmarkError("The session was closed.")


def _surpasses(own: Locator, given: Locator) -> bool:
    """Accepted proposals flatter a model's expected error, so it must also have enough examples."""
    return 2 * own.examples >= given.examples and (own.expected_error or inf) <= (given.expected_error or inf)
