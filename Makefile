PYTHON ?= python3
BIN := .venv/bin
TOOLS := $(BIN)/python -m tools

# Names reach the tools through the environment, unexpanded, so make and the shell never run them.
override NB := $(value NB)
override VIEW := $(value VIEW)
export NB VIEW

# One BLAS thread is faster on these small matrices, and gives the same sums on any core count.
export OMP_NUM_THREADS := 1
export OPENBLAS_NUM_THREADS := 1
export MKL_NUM_THREADS := 1

.PHONY: refresh preview

refresh:
	@$(TOOLS) -- refresh "$$NB"

preview:
	@$(TOOLS) --view="$$VIEW" -- preview "$$NB"
