name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11.4", "3.14"]
    # .ci/run installs Debian's packages. The tests kill processes, and Ray needs shared memory.
    container:
      image: python:${{ matrix.python }}-bookworm
      options: --init --shm-size 2g
    steps:
      - uses: actions/checkout@v5
      - name: Let git read the checkout, which another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Install the programs that the tests need, and run `make test`
        run: .ci/run

  trial:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - run: python -m pip install .
      - run: bench run --methods nnpu,pu_bagging --datasets digits --seeds 1 --budget smoke
      - run: bench report
