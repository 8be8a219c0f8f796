"""Which working correlation a GEE ends up with: the usual estimate, or a safe substitute."""

from collections.abc import Iterator
from dataclasses import replace

from ..errors import ConvergenceError
from ..families import Model
from ..glm import Alpha, Solution, WorkingCorrelation, solve, solve_glm
from ..glm.scoring import ROUGH, TOLERANCE, scaled_residuals

ENOUGH_ITERATIONS = 200  # an alpha that has not settled by now is cycling or diverging


def solve_gee(model: Model, working: WorkingCorrelation, max_iter: int) -> Solution:
    """geepack's fit if it settles on a safe R, and otherwise the fit with a substitute for R.

    The substitute comes from the GLM's residuals and is then held, so the two cannot alternate.
    """
    glm = solve_glm(model, working.blocks, ROUGH)
    solution = solve(model, working, glm.beta, glm.family, max_iter, TOLERANCE)
    if solution and not solution.V.alpha.repair:
        return solution
    if solution or max_iter >= ENOUGH_ITERATIONS:
        fault = "was not safely positive definite" if solution else "did not settle"
        glm = solve_glm(model, working.blocks, TOLERANCE)
        substitute = working.substitute(scaled_residuals(working.blocks, glm.r, glm.phi))
        for alpha in _ever_weaker(substitute):
            held = replace(alpha, repair=f"The usual estimate of alpha {fault}, so {alpha.repair}")
            if solution := solve(model, working, glm.beta, glm.family, max_iter, TOLERANCE, held):
                return solution
            if max_iter < ENOUGH_ITERATIONS:
                break
    raise ConvergenceError(f"The GEE did not converge in {max_iter} iterations. Raise max_iter.")


def _ever_weaker(alpha: Alpha) -> Iterator[Alpha]:
    """The equation may have no root at a strong correlation. At zero it has the GLM's."""
    yield alpha
    yield Alpha(alpha.value / 2, f"{alpha.repair}; it was then halved, for convergence")
    yield Alpha(alpha.value * 0, "it was set to 0, for convergence")
