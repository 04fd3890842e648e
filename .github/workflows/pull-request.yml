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
      UV_TORCH_BACKEND: cpu
      UV_CACHE_DIR: ${{ github.workspace }}/.downloads
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.10
            3.11
      - uses: actions/cache@v4
        with:
          path: .downloads
          key: downloads-${{ matrix.name }}-${{ hashFiles('harness/environments/constraints/*.txt') }}
      - run: pip install tox
      - run: tox -e "$NAME"
