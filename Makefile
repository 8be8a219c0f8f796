PYTHON ?= python3
BIN := .venv/bin
VENV := .venv/.installed
PDF_TOOLS := .venv/.pdf-installed
MARKING_TOOLS := .venv/.marking-installed
TOOLS := $(BIN)/python -m tools

# Names reach the tools through the environment, unexpanded, so make and the shell never run them.
override NB := $(value NB)
override EX := $(value EX)
override RELEASE := $(value RELEASE)
override VIEW := $(value VIEW)
override ROSTER := $(value ROSTER)
override SUBMISSIONS := $(value SUBMISSIONS)
override TIMEOUT := $(value TIMEOUT)
export NB EX RELEASE VIEW ROSTER SUBMISSIONS TIMEOUT

# A misspelt ROSTER would give every student the same numbers.
TYPED := $(foreach name,$(.VARIABLES),$(if $(filter command,$(origin $(name))),$(name)))
UNKNOWN := $(filter-out PYTHON DEPDATA_% CHROMIUM,$(TYPED))
KNOWN_ONLY = $(if $(UNKNOWN),$(error Unknown setting: $(UNKNOWN). See `make help`))

# One BLAS thread is faster on these small matrices, and gives the same sums on any core count.
export OMP_NUM_THREADS := 1
export OPENBLAS_NUM_THREADS := 1
export MKL_NUM_THREADS := 1

.PHONY: book serve pdf student handout grade slides
.PHONY: lab refresh preview format test test-oldest lint bench pin help

book: $(VENV) ## build the site in _build/html
	@$(TOOLS) book

serve: $(VENV) ## build the site and open it in a browser, served to this computer only
	@$(TOOLS) serve

pdf: $(PDF_TOOLS) ## typeset _build/book.pdf, and the student edition's own; the sites link to them
	@$(KNOWN_ONLY)$(TOOLS) -- pdf "$$RELEASE"

student: $(if $(wildcard _build/book.pdf),$(PDF_TOOLS),$(VENV)) ## the site without solutions in _build/student; RELEASE="polls stein" adds those
	@$(KNOWN_ONLY)$(TOOLS) -- student "$$RELEASE"

handout: $(VENV) ## an assignment in _build/handout, for EX="polls ticks" or a chapter; ROSTER=class.csv
	@$(KNOWN_ONLY)$(TOOLS) --roster="$$ROSTER" -- handout "$$EX"

grade: $(MARKING_TOOLS) ## mark SUBMISSIONS=folder into _build/grades; TIMEOUT=300 seconds for a cell
	@$(KNOWN_ONLY)$(TOOLS) --submissions="$$SUBMISSIONS" --timeout="$$TIMEOUT" -- grade "$$EX"

slides: $(VENV) ## a deck for each chapter in _build/slides; NB="gee" for some
	@$(TOOLS) -- slides "$$NB"

lab: $(VENV) ## open the notebooks in JupyterLab
	@$(BIN)/python -m depdata install-stan || echo "Without Stan, only Bayesian fits will not run."
	JUPYTER_CONFIG_PATH=binder $(BIN)/python -m jupyterlab

refresh: $(VENV) ## run the notebooks and store their outputs; NB="gee ticks" for some
	@$(TOOLS) -- refresh "$$NB"

preview: $(VENV) ## screenshots of the pages in NB; VIEW takes phone, dark or slides
	@$(TOOLS) --view="$$VIEW" -- preview "$$NB"

format: $(VENV) ## lay out the code in the notebooks, or those in NB
	@$(TOOLS) -- format "$$NB"

test: $(PDF_TOOLS) $(MARKING_TOOLS) ## test the library, the tools, every notebook and the site
	$(BIN)/python -m depdata install-stan
	$(BIN)/python -m depdata compile-stan
	$(TOOLS) compile
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4

test-oldest: $(VENV) ## test the library on the oldest versions that pyproject.toml allows
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) _build/oldest
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --no-deps pyproject.toml \
		--python _build/oldest > _build/oldest/bounds.txt
	$(BIN)/uv pip install --quiet --python _build/oldest --requirement _build/oldest/bounds.txt \
		--group book --group dev --editable .
	_build/oldest/bin/python -m depdata install-stan
	_build/oldest/bin/python -m pytest --numprocesses=auto --maxprocesses=4 tests/library lib

lint: $(PDF_TOOLS) $(MARKING_TOOLS) ## run ruff and mypy
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: $(VENV) ## time the library beside its peers, each free to use every core
	env -u OMP_NUM_THREADS -u OPENBLAS_NUM_THREADS -u MKL_NUM_THREADS $(BIN)/python -m tools.bench

pin: $(VENV) ## bring the requirements files into line with pyproject.toml
	$(BIN)/uv pip compile --quiet pyproject.toml --group book --group dev --universal \
		--python-version 3.11 --no-annotate --custom-compile-command "make pin" -o requirements.txt
	for group in pdf marking; do \
		$(BIN)/uv pip compile --quiet --group $$group --universal --constraint requirements.txt \
			--python-version 3.11 --no-annotate --custom-compile-command "make pin" \
			-o requirements-$$group.txt || exit; \
	done

help: ## list these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-11s %s\n", $$1, $$2 }' Makefile

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.txt uv

$(VENV): requirements.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --requirement requirements.txt --editable .
	@touch $@

.venv/.%-installed: requirements-%.txt $(VENV)
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --requirement $<
	@touch $@
