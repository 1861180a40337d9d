"""Procrustes ANOVA with sequential sums of squares (Goodall 1991), tested by permuting residuals.

A term's null distribution comes from permuting the residuals of the terms before it (Freedman & Lane 1983; RRPP in
Collyer, Sekora & Adams 2015). With Q an orthonormal basis of the model, every sum of squares of permuted residuals E is
part of |Q'E|^2. Permuting Q's rows does as well as permuting E's, so many permutations are one matrix product.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fewmark.analysis.formula import Formula
from fewmark.arrays import Array
from fewmark.errors import FewmarkError

PERMUTATIONS = 999
_BLOCK_VALUES = 1_000_000


class Row(NamedTuple):
    """A line of the table. The residuals and the total have no `f` or `p`."""

    term: str
    df: int
    ss: float
    r2: float
    f: float = np.nan
    p: float = np.nan


@dataclass(frozen=True, eq=False)
class Anova:
    """The terms in the order of fitting, then "Residuals" and "Total"."""

    rows: tuple[Row, ...]
    formula: Formula
    permutations: int
    seed: int

    def __getitem__(self, term: str) -> Row:
        return {row.term: row for row in self.rows}[term]

    def cells(self) -> list[list[str]]:
        """The table as text, under its header."""
        forms = ("s", "d", ".5g", ".4f", ".2f", ".4g")
        rows = [["" if value != value else format(value, form) for value, form in zip(row, forms)] for row in self.rows]
        return [["Term", "df", "SS", "R2", "F", "p"], *rows]


def procrustes_anova(data: Array, formula: Formula, permutations: int = PERMUTATIONS, seed: int = 0) -> Anova:
    """Test each term on (m, ...) aligned coordinates, or on all their principal component scores, which is the same."""
    residuals = data.reshape(len(data), -1)[formula.complete]
    if len(residuals) < 3:
        raise FewmarkError(f"Only {len(residuals)} specimens have a value in each of {', '.join(formula.variables)}.")
    residuals = residuals - residuals.mean(axis=0)
    basis, edges = _basis(formula)
    total, spare = float(np.sum(residuals**2)), len(residuals) - 1 - basis.shape[1]
    rows = []
    for term, (first, end) in zip(formula.terms, pairwise(edges)):
        squares = np.concatenate(list(_explained(basis, residuals, permutations, seed)))
        own = squares[:, first:end].sum(axis=1)
        unexplained = np.maximum(np.sum(residuals**2) - squares.sum(axis=1), 1e-15 * total)
        ratios = own / (end - first) / (unexplained / spare)
        numbers = own[0], own[0] / total, ratios[0], share_as_large(ratios)
        rows.append(Row(":".join(term), end - first, *map(float, numbers)))
        residuals = residuals - basis[:, first:end] @ (basis[:, first:end].T @ residuals)
    left = float(np.sum(residuals**2))
    rows += [Row("Residuals", spare, left, left / total), Row("Total", len(residuals) - 1, total, 1.0)]
    return Anova(tuple(rows), formula, permutations, seed)


def share_as_large(statistics: Array) -> float:
    """The p-value of the first among itself and its permutations. Rounding must not break a tie."""
    return float(np.mean(statistics >= statistics[0] * (1 - 1e-9)))


def _basis(formula: Formula) -> tuple[Array, list[int]]:
    """Orthonormal (m, q) columns for what each term adds to the mean and the terms before it, and where each starts."""
    count = int(formula.complete.sum())
    basis, edges = np.full((count, 1), count**-0.5), [0]
    for term in formula.terms:
        columns = formula.columns(term)
        columns = columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
        for _ in range(2):  # once leaves rounding error, which is large beside a covariate that varies little
            columns = columns - basis @ (basis.T @ columns)
        directions, strengths, _ = np.linalg.svd(columns, full_matrices=False)
        if strengths[0] <= 1e-7:
            raise FewmarkError(
                f"The term {':'.join(term)} adds nothing to the test: it does not vary, or the terms before it "
                "explain it wholly. Leave it out."
            )
        basis = np.hstack([basis, directions[:, strengths > 1e-7]])
        if basis.shape[1] >= count:
            raise FewmarkError(f"With {':'.join(term)}, the test has as many effects as specimens. Leave it out.")
        edges.append(basis.shape[1] - 1)
    return basis[:, 1:], edges


def _explained(basis: Array, residuals: Array, permutations: int, seed: int) -> Iterator[Array]:
    """Blocks of (b, q): what each column of the basis explains, as observed and then under each permutation."""
    rng, (count, width) = np.random.default_rng(seed), basis.shape
    yield np.sum((basis.T @ residuals) ** 2, axis=1)[None]
    size = max(1, _BLOCK_VALUES // (width * max(residuals.shape)))
    for done in range(0, permutations, size):
        orders = rng.permuted(np.tile(np.arange(count), (min(size, permutations - done), 1)), axis=1)
        products = np.take(basis.T, orders, axis=1).reshape(-1, count) @ residuals
        yield np.vecdot(products, products).reshape(width, -1).T
