"""Model matrices, and the orthonormal coordinates in which every solver works."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.materializers import PandasMaterializer

from .common import Array, listing
from .formula import FUNCTIONS

MAX_COLUMNS = 1000


@dataclass(frozen=True)
class Matrix:
    """The columns that some terms expand to, and the recipe that makes them for new rows."""

    values: Array
    names: list[str]
    offset: Array
    spec: Any

    def only(self, names: list[str]) -> "Matrix":
        return replace(
            self, values=self.values[:, [self.names.index(n) for n in names]], names=names
        )


def build_matrix(spec: Any, frame: pd.DataFrame) -> Matrix:
    """Evaluate a formula, or the `spec` of an earlier matrix, on clean and complete rows."""
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            built: Any = PandasMaterializer(frame, context=FUNCTIONS).get_model_matrix(
                spec, output="pandas", na_action="ignore"
            )
    except (FormulaicError, DataMismatchWarning) as error:
        raise ValueError(f"Cannot evaluate the formula on these data. {error}") from None
    values, names = built.to_numpy(dtype=float), list(built.model_spec.column_names)
    if not np.isfinite(values).all():
        bad = ~np.isfinite(values)
        raise ValueError(
            f"{listing(np.array(names)[bad.any(axis=0)])} is infinite or undefined in "
            f"{bad.any(axis=1).sum()} rows (the log of zero, perhaps). Correct or drop those rows."
        )
    is_offset = np.array([name.startswith("offset(") for name in names], dtype=bool)
    offset = np.zeros(len(values))
    if labelled := [name for name in names if name.startswith("offset(") and name.endswith("]")]:
        raise ValueError(f"An offset must be a number, but {listing(labelled)} holds labels.")
    if is_offset.any():
        offset, values = values[:, is_offset].sum(axis=1), values[:, ~is_offset]
        names = [name for name in names if not name.startswith("offset(")]
    return Matrix(values, names, offset, built.model_spec)


def triangular_factor(X: Array, weights: Array | None) -> Array:
    """Upper-triangular R with a positive diagonal, such that R'R is the mean of x x'."""
    if weights is not None:
        X = X * np.sqrt(weights / weights.mean())[:, None]
    # Factoring slices that fit in cache, then their stacked factors, gives the same R sooner.
    size = max(4096, 8 * X.shape[1])
    slices = [np.linalg.qr(X[at : at + size], mode="r") for at in range(0, len(X), size)]
    R = np.linalg.qr(np.vstack(slices), mode="r") / np.sqrt(len(X))
    return R * np.where(np.diag(R) < 0, -1, 1)[:, None]


def orthonormal_basis(matrix: Matrix, weights: Array | None) -> Array:
    """T such that the columns of X T are orthogonal, with mean square one.

    Solvers estimate theta in X T theta, which makes them blind to each predictor's units and
    origin; the user's coefficients are beta = T theta.
    """
    (n_rows, n_columns), names = matrix.values.shape, np.array(matrix.names)
    if n_columns == 0:
        raise ValueError("The formula has no terms to estimate. Keep the intercept or add a term.")
    if n_columns > min(n_rows, MAX_COLUMNS):
        raise ValueError(
            f"The formula has {n_columns} coefficients for {n_rows} rows. The limit is one for "
            f"each row and {MAX_COLUMNS} in all. Drop terms or merge levels."
        )
    R = triangular_factor(matrix.values, weights)
    lengths = np.hypot.reduce(R, axis=0, initial=0)
    if (lengths == 0).any():
        raise ValueError(
            f"{listing(names[lengths == 0])} cannot be estimated: it is zero in every row used, "
            "as when a combination of levels never occurs. Drop the term or merge levels."
        )
    _, spread, directions = np.linalg.svd(R / lengths)
    if spread[-1] < 1e-12:
        aliased = np.abs(directions[spread < 1e-12]).max(axis=0) > 1e-9
        raise ValueError(
            f"These terms are collinear (aliased), so their effects cannot be told apart: "
            f"{listing(names[aliased], 10)}. Drop one of them or merge levels."
        )
    return np.linalg.inv(R / lengths) / lengths[:, None]
