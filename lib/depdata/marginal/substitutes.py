"""When an estimate of alpha is unsafe, and what stands in for a single correlation then."""

from ..glm import Alpha

NEARLY_SINGULAR = 1e-4  # an eigenvalue of R that lets a few contrasts outweigh all the other data
HIGHEST_SUBSTITUTE = 0.95  # a higher correlation gains little precision, and can stop convergence


def bounded_correlation(products: float, squares: float, lowest: float) -> Alpha:
    """A substitute that scales pairs by their own mean square, and not by phi."""
    correlation = products / (squares or 1)
    if correlation <= lowest:
        return Alpha(lowest, f"it was raised to {lowest:g}")
    if correlation >= HIGHEST_SUBSTITUTE:
        return Alpha(HIGHEST_SUBSTITUTE, f"it was capped at {HIGHEST_SUBSTITUTE}")
    return Alpha(correlation, "pairs of residuals were scaled by their own mean square")
