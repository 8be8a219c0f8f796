"""The scoring iteration that GEE runs and mixed models start from. Start at `scoring`."""

from .cluster_blocks import BLOCK_ROWS, Block, make_blocks, rows_by_cluster
from .coordinates import orthonormal_basis
from .scoring import Solution, solve, solve_glm
from .separation import check_separation
from .working import Alpha, Independence, WorkingCorrelation

__all__ = [
    "Alpha",
    "BLOCK_ROWS",
    "Block",
    "Independence",
    "Solution",
    "WorkingCorrelation",
    "check_separation",
    "make_blocks",
    "orthonormal_basis",
    "rows_by_cluster",
    "solve",
    "solve_glm",
]
