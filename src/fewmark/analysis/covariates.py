"""The specimens' other columns, and the groups that they make."""

from collections.abc import Mapping, Sequence

from fewmark.analysis.formula import Covariates, Formula, title_of
from fewmark.data.specimen import Specimen
from fewmark.errors import FewmarkError
from fewmark.formats import groups
from fewmark.formats.tables import key

Labels = tuple[str | None, ...]


def kept_covariates(
    specimens: Sequence[Specimen], given: Mapping[str, Sequence[object]], places: Sequence[int]
) -> dict[str, Labels]:
    """The `given` columns and then the specimens' own, as text, for the specimens at `places`."""
    carried = groups.Covariates(specimens)
    own: dict[str, Sequence[object]] = {title: carried.column(title) for title in carried.titles}
    if any(specimen.subject for specimen in specimens):
        own["subject"] = [specimen.subject for specimen in specimens]
    columns = {str(title): list(cells) for title, cells in given.items()}
    columns |= {title: list(cells) for title, cells in own.items() if key(title) not in map(key, columns)}
    for title, cells in columns.items():
        if len(cells) != len(specimens):
            raise FewmarkError(f"{title!r} has {len(cells)} values for {len(specimens)} specimens. Give one for each.")
    return {title: tuple(_text(cells[place]) for place in places) for title, cells in columns.items()}


def grouping(
    columns: Covariates, chosen: str | Sequence[str], formula: Formula | None, given: Sequence[str]
) -> tuple[str, Labels | None]:
    """The groups' title and each specimen's group, in which the values of several columns are joined.

    The columns are those `chosen`, or else the test's groups, or else "group", or else the first of those `given`.
    """
    words = [chosen] if isinstance(chosen, str) else chosen
    variables = formula.variables.values() if formula else ()
    numbers = {one.title for one in variables if not one.levels}
    titles = (
        [title_of(word, columns) for word in words]
        or [one.title for one in variables if one.levels]
        or [title for title in columns if key(title) == "group"]
        or [title for title in given[:1] if title not in numbers]
    )
    rows = zip(*(columns[title] for title in titles))
    labels = tuple(None if None in row else " ".join(row) for row in rows)
    return " and ".join(titles), labels or None


def _text(value: object) -> str | None:
    return None if value is None or value != value or value == "" else str(value)
