"""Personal assignments, and marking them with nbgrader."""
