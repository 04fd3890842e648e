name: pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  quick:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        name: [lint, tests, search, torch112, torch216]
    env:
      NAME: ${{ matrix.name }}
      HARNESS_TESTS_NEED_FIREFOX: "1" # the runner's image has it, and Chrome
      UV_TORCH_BACKEND: cpu
      UV_CACHE_DIR: ${{ github.workspace }}/.downloads
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11" # uv downloads the others
      - uses: actions/cache@v6
        with:
          path: .downloads
          key: downloads-${{ matrix.name }}-${{ hashFiles('harness/environments/constraints/*.txt') }}
      - run: pip install tox
      - run: tox -e "$NAME"

  action:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./
        with:
          command: check examples/tiny.py --torch latest --runtime ort
