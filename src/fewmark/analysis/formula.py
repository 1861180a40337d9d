"""A model such as "size + species * site", read as R reads it, and the columns that its terms stand for."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fewmark.arrays import Array
from fewmark.data.matching import listed
from fewmark.errors import FewmarkError
from fewmark.formats.tables import key
from fewmark.formats.text import ambiguous, is_number, may_be_thousands, number

SIZE = "size"
MOST_COLUMNS = 2000
_MOST_CROSSED = 6
_CALL = re.compile(r"(factor|log)\s*\((.+)\)", re.IGNORECASE)

Column = Sequence[str | None]
Covariates = Mapping[str, Column]
Term = tuple[str, ...]
"""The names of the variables that it crosses."""


@dataclass(frozen=True, eq=False)
class Variable:
    """A column of numbers, or of groups."""

    name: str
    title: str
    """Of the column that it comes from."""
    values: Array
    """(m,) numbers, or the groups' codes; NaN where missing."""
    levels: tuple[str, ...] | None = None
    """The groups' names; None for numbers."""


@dataclass(frozen=True, eq=False)
class Formula:
    """Terms in the order in which they are fitted: single variables as typed, then pairs, and so on."""

    terms: tuple[Term, ...]
    variables: dict[str, Variable]

    @classmethod
    def parse(cls, text: str, covariates: Covariates, sizes: Array) -> "Formula":
        """`a * b` is `a + b + a:b`. `size` is the log of `sizes`; `factor(x)` takes numbers as groups."""
        terms: dict[frozenset[str], Term] = {}
        variables: dict[str, Variable] = {}
        for summand in text.rpartition("~")[2].split("+"):
            products = [[_variable(word, covariates, sizes) for word in part.split(":")] for part in summand.split("*")]
            if len(products) > _MOST_CROSSED:
                raise FewmarkError(f"A test crosses up to {_MOST_CROSSED} columns, not {summand.strip()!r}.")
            variables |= {one.name: one for product in products for one in product}
            for chosen in (some for count in range(len(products)) for some in combinations(products, count + 1)):
                term = tuple(dict.fromkeys(one.name for product in chosen for one in product))
                terms.setdefault(frozenset(term), term)
        return cls(tuple(sorted(terms.values(), key=len)), variables)

    @property
    def complete(self) -> Array:
        """(m,) of bool: which specimens have every variable."""
        return np.isfinite(np.sum([one.values for one in self.variables.values()], axis=0))

    def columns(self, term: Term) -> Array:
        """(complete specimens, k): the product of its numbers, in a column for each combination of its groups."""
        variables, rows = [self.variables[name] for name in term], self.complete
        codes = np.column_stack([np.zeros(rows.sum()), *(one.values[rows] for one in variables if one.levels)])
        found, cells, counts = np.unique(codes, axis=0, return_inverse=True, return_counts=True)
        if (levels := variables[0].levels) and len(term) == 1 and (counts == 1).any():
            alone = listed(repr(levels[int(code)]) for code in found[counts == 1, 1])
            raise FewmarkError(
                f"{term[0]!r} has a group of one specimen, which cannot be tested: {alone}. "
                "Correct its spelling, or empty that cell to leave the specimen out of the test."
            )
        if len(found) > MOST_COLUMNS:
            raise FewmarkError(f"A term takes up to {MOST_COLUMNS:,} groups, and {':'.join(term)} has {len(found):,}.")
        slopes = np.prod([np.ones(rows.sum()), *(one.values[rows] for one in variables if not one.levels)], axis=0)
        return (cells.reshape(-1, 1) == np.arange(len(found))) * slopes[:, None]


def title_of(word: str, covariates: Covariates) -> str:
    """The column that `word` names, whatever its case and spacing."""
    for title in (word, *(title for title in covariates if key(title) == key(word))):
        if title in covariates:
            return title
    others = f", only {listed(covariates)}" if covariates else ". Give a table of them with --groups"
    raise FewmarkError(f"The specimens have no column called {word!r}{others}.")


def _variable(word: str, covariates: Covariates, sizes: Array) -> Variable:
    word = word.strip().strip("`")
    if word.casefold() == SIZE:
        return Variable(SIZE, SIZE, np.log(sizes))
    call = _CALL.fullmatch(word)
    function, word = (call[1].lower(), call[2].strip()) if call else ("", word)
    if not word or word.count("(") != word.count(")"):
        raise FewmarkError('A test joins columns with +, * and :, without brackets, as in "size + species * site".')
    title = title_of(word, covariates)
    name, cells = f"{function}({title})" if function else title, covariates[title]
    if function != "factor" and _are_numbers(title, Counter(cell for cell in cells if cell is not None)):
        values = np.array([np.nan if cell is None else number(cell) for cell in cells])
        if not function or not (values <= 0).any():
            return Variable(name, title, np.log(values) if function else values)
    if function == "log":
        raise FewmarkError(f"{name} needs every value of {title!r} to be a number above 0.")
    codes = {level: code for code, level in enumerate(dict.fromkeys(cell for cell in cells if cell is not None))}
    return Variable(name, title, np.array([np.nan if cell is None else codes[cell] for cell in cells]), tuple(codes))


def _are_numbers(title: str, cells: Counter[str]) -> bool:
    """Whether a column holds numbers and not groups. Refuses one that is meant as numbers, but would be misread."""
    if words := [cell for cell in cells if not is_number(cell)]:
        if 2 * len(words) < len(cells) and min(cells.values()) == 1:  # groups have several members each
            raise FewmarkError(
                f"The column {title!r} has mostly numbers, but {words[0]!r} is not a number. Write it plainly, as in "
                f"1234.5, or empty the cell. If the numbers name groups, test factor({title})."
            )
        return False
    # Where all are like 1,234, either reading gives the same test.
    commas, plain = [cell for cell in cells if "," in cell], [cell for cell in cells if "," not in cell]
    doubtful = plain and commas if all(map(may_be_thousands, commas)) else list(filter(may_be_thousands, plain))
    if doubtful:
        raise ambiguous(f"The column {title!r}", doubtful[0])
    return True
