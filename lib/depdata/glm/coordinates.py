"""The coordinates in which every solver works, which its results must leave behind."""

import numpy as np
from scipy.linalg import solve_triangular

from ..arrays import Array
from ..design.collinearity import IndependentColumns


def orthonormal_basis(X: IndependentColumns) -> Array:
    """T such that the columns of X T are orthogonal, with mean square one.

    A solver regresses on X T, which makes it blind to each predictor's units and origin. The
    user's coefficients are T times the solver's.
    """
    return solve_triangular(X.R, np.eye(len(X.R)), check_finite=False)
