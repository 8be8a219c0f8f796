"""Model matrices: which columns the terms need, by R's rules, and then their values."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, product
from math import prod

import numpy as np
import pandas as pd

from ..arrays import Array
from ..errors import listing
from .expressions import Expression
from .formula import MAX_COLUMNS, Term, term_name
from .variables import Values, Variable


@dataclass(frozen=True)
class Product:
    """All products of one column from each variable. Factors in `full` keep every level."""

    term: Term  # the term that it serves
    variables: Term
    full: frozenset[Expression]


@dataclass(frozen=True)
class Matrix:
    """The columns that some terms expand to, and the recipe that makes them for new rows."""

    values: Array
    names: list[str]
    terms: list[Term]  # of each column
    recipe: list[Product]

    def only(self, names: list[str]) -> "Matrix":
        chosen = [self.names.index(name) for name in names]
        terms = [self.terms[j] for j in chosen]
        return Matrix(self.values[:, chosen], names, terms, self.recipe)


def plan(terms: list[Term], variables: Mapping[Expression, Variable], n_rows: int) -> list[Product]:
    """The products that make up a matrix. Its columns are counted before any is made."""

    def width(v: Expression, full: bool = True) -> int:
        levels = variables[v].levels
        return len(variables[v].suffixes) if levels is None else len(levels) - (not full)

    recipe: list[Product] = []
    spanned: set[frozenset[Expression]] = set()
    needs_intercept = () not in terms
    for position, term in enumerate(terms):
        factors = [v for v in term if variables[v].levels is not None]
        if (n_levels := prod(map(width, factors))) > MAX_COLUMNS:
            raise ValueError(
                f"The term {term_name(term)!r} has {n_levels} levels, and the limit is "
                f"{MAX_COLUMNS}. Treat it as a cluster, or merge levels."
            )
        # R gives a factor contrasts if the rest of the term lies within an earlier term. Without
        # an intercept, the first factor keeps all its levels.
        earlier = [set(), *map(set, terms[:position])] if factors else []
        full = [v for v in factors if not any(set(term) - {v} <= other for other in earlier)]
        if factors and needs_intercept:
            full, needs_intercept = factors, False
        recipe += _not_yet_spanned(term, full, spanned)

    n_columns = sum(prod(width(v, v in part.full) for v in part.variables) for part in recipe)
    if n_columns == 0:
        raise ValueError("The formula has no terms to estimate. Keep the intercept or add a term.")
    if n_columns > min(n_rows, MAX_COLUMNS):
        raise ValueError(
            f"The formula has {n_columns} coefficients for {n_rows} rows. The limit is one for "
            f"each row and {MAX_COLUMNS} in all. Drop terms or merge levels."
        )
    return recipe


def _not_yet_spanned(
    term: Term, full: list[Expression], spanned: set[frozenset[Expression]]
) -> Iterator[Product]:
    """The term's columns, less those that earlier terms supply, as the intercept does in `a:b`.

    A factor with all its levels spans the same as its contrasts and a column of ones. So split the
    term into pieces that use contrasts alone, drop the pieces already seen, and rejoin the rest.
    """
    left_out = (set(some) for size in range(len(full), -1, -1) for some in combinations(full, size))
    new = [piece for some in left_out if (piece := frozenset(term) - some) not in spanned]
    spanned.update(new)
    pieces = dict.fromkeys(new, frozenset[Expression]())
    for factor in reversed(full):
        for piece in [piece for piece in pieces if factor in piece]:
            if pieces.get(piece - {factor}) == pieces[piece]:
                pieces[piece] = pieces.pop(piece - {factor}) | {factor}
    for piece, rejoined in pieces.items():
        yield Product(term, tuple(v for v in term if v in piece), rejoined)


def build_matrix(
    recipe: list[Product],
    variables: Mapping[Expression, Variable],
    values: Mapping[Expression, Values],
    n_rows: int,
    as_ones: Collection[Expression] = (),
) -> Matrix:
    """Multiply out the variables' values, which are those of complete rows.

    Variables in `as_ones` keep their columns, but are left out of the products.
    """
    columns, names, terms = [], [], []
    for part in recipe:
        coded = []
        for v in part.variables:
            own = _coded(variables[v], values[v], v in part.full)
            coded.append([(name, np.ones(1)) for name, _ in own] if v in as_ones else own)
        for chosen in product(*reversed(coded)):  # As in R, the first variable varies fastest.
            labels, factors = zip(*chosen[::-1], strict=True) if chosen else (["Intercept"], [1.0])
            columns.append(factors)
            names.append(":".join(labels))
            terms.append(part.term)
    X = np.empty((len(columns), n_rows))
    for j, factors in enumerate(columns):
        X[j] = reduce(np.multiply, factors)
    if len(set(names)) < len(names):
        twice = pd.Index(names)[pd.Index(names).duplicated()]
        raise ValueError(f"Two coefficients would be named {listing(twice)}. Rename a column.")
    return Matrix(X.T, names, terms, recipe)


def _coded(variable: Variable, values: Values, full: bool) -> list[tuple[str, Array]]:
    """One variable's own columns, with their names."""
    if variable.levels is None:
        names = [variable.expression.name + suffix for suffix in variable.suffixes]
        return list(zip(names, values.T, strict=True))
    coding, names = variable.coding(full)
    return list(zip(names, coding.T.take(values.codes, axis=1), strict=True))
