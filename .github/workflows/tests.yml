# The README's test command on each system. Tests that need the real datasets skip here; .ci/run has them.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11", tools: .venv/bin }
          - { os: macos-latest, python: "3.13", tools: .venv/bin }
          - { os: macos-15-intel, python: "3.13", tools: .venv/bin }
          - { os: windows-latest, python: "3.13", tools: .venv/Scripts }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install and test
        shell: bash
        env:
          TOOLS: ${{ matrix.tools }}
        run: python -m venv .venv && "$TOOLS/pip" install ".[test]" && "$TOOLS/pytest" -n 2
