PYTHON ?= python3
VENV ?= .venv

# The install compiles nothing, so without a cache every worker would compile torch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test reference

demo: $(VENV)/.installed
	$(VENV)/bin/bench run --methods all --datasets digits --seeds 2 --results results/demo
	$(VENV)/bin/bench report --results results/demo --out reports/demo > /dev/null

test: $(VENV)/.installed
	VENV=$(abspath $(VENV)) $(VENV)/bin/tox

reference: $(VENV)/.installed
	$(VENV)/bin/python -m benchmarks.reference

$(VENV)/.installed: pyproject.toml
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	@# On an older Python, pip searches for many minutes before it says so.
	@$(VENV)/bin/python -c 'import sys; sys.exit(sys.version_info < (3, 11, 4) and \
		"Python 3.11.4 or later is needed. Remove $(VENV), and give make PYTHON=PATH.")'
	$(VENV)/bin/pip install --quiet --no-compile --editable ".[dev]"
	touch $@
