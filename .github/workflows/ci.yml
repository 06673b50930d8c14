name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: bash .ci/run

  test:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: macOS on ARM, os: macos-15, python: "3.13", resolution: highest }
          - { name: Windows, os: windows-latest, python: "3.13", resolution: highest }
          - { name: oldest versions, os: ubuntu-latest, python: "3.11", resolution: lowest-direct }
    steps:
      - run: git config --global core.autocrlf false # tests compare files byte by byte
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: ${{ matrix.python }}
          activate-environment: true
      - run: uv pip install --resolution ${{ matrix.resolution }} --editable ".[all]"
      # The test tools claim no oldest version. This adds them and keeps what is installed.
      - run: uv pip install --editable ".[dev]"
      - run: pytest -q -n 2 --dist loadfile --no-loadscope-reorder
