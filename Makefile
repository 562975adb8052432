PYTHON ?= python3
VENV ?= .venv
INSTALL = $(VENV)/bin/pip install --quiet --no-compile --editable

# The install compiles nothing, so without a cache every worker would compile torch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test reference

demo: $(VENV)/.installed
	$(VENV)/bin/bench run --methods all --datasets digits --recipe modern --seeds 2 --results results/demo > /dev/null
	$(VENV)/bin/bench report --metric accuracy,auc --out reports/demo --results results/demo
	$(VENV)/bin/bench report --reference --case headline --datasets pmlb,nhanes,species \
		--out reports/leaderboard --results results/demo

test: $(VENV)/.installed-dev
	VENV=$(abspath $(VENV)) $(VENV)/bin/tox run-parallel --parallel 3 --parallel-no-spinner

reference: $(VENV)/.installed
	$(VENV)/bin/python -m docs.generate.manual

$(VENV)/.installed: pyproject.toml | $(VENV)/bin/pip
	$(INSTALL) .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(VENV)/bin/pip
	$(INSTALL) ".[dev]"
	touch $@ $(VENV)/.installed

$(VENV)/bin/pip:
	@# On an older Python, pip searches for many minutes before it says so.
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11, 4) and \
		"Python 3.11.4 or later is needed. Name one with make PYTHON=PATH.")'
	$(PYTHON) -m venv $(VENV)
