name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: nightly

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    outputs:
      environments: ${{ steps.matrix.outputs.environments }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install .
      - id: matrix
        name: Read the matrix, and add the other published runs and the early warning
        run: |
          others='[
            {"name": "aten1130", "python": "3.10"}, {"name": "training", "python": "3.11"},
            {"name": "caffe2", "python": "3.9"}, {"name": "upcoming", "python": "3.11"},
            {"name": "sweep", "python": "3.11"}, {"name": "runtimes", "python": "3.10"},
            {"name": "architectures", "python": "3.11"}, {"name": "ortreleases", "python": "3.11"},
            {"name": "openvino", "python": "3.11"}, {"name": "opencv", "python": "3.11"},
            {"name": "onednn", "python": "3.11"}, {"name": "sweepdtypes", "python": "3.11"},
            {"name": "targets", "python": "3.11"}, {"name": "avx2", "python": "3.11"},
            {"name": "sweeptargets", "python": "3.11"}, {"name": "sweephalves", "python": "3.11"},
            {"name": "findings", "python": "3.11"}
          ]'
          environments=$(harness env list --json | jq -c ". + $others")
          echo "environments=$environments" >> "$GITHUB_OUTPUT"

  cells:
    name: ${{ matrix.name }}
    needs: plan
    runs-on: ubuntu-latest
    timeout-minutes: 150
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.environments) }}
    env:
      NAME: ${{ matrix.name }}
      UV_TORCH_BACKEND: cpu
      UV_CACHE_DIR: ${{ github.workspace }}/.downloads
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11" # uv downloads the others
      - name: Install Python 3.7, which neither uv nor setup-python offers
        if: matrix.python == '3.7'
        uses: mamba-org/setup-micromamba@v3
        with:
          environment-name: python37
          create-args: python=3.7
          init-shell: none
          micromamba-root-path: ${{ runner.temp }}/micromamba
      - name: Put python3.7 on PATH, and no other program of that environment
        if: matrix.python == '3.7'
        run: sudo ln -s "$RUNNER_TEMP/micromamba/envs/python37/bin/python3.7" /usr/local/bin/python3.7
      - name: Keep downloads, but no environment and no stored result
        uses: actions/cache@v6
        with:
          path: .downloads
          key: downloads-${{ matrix.name }}-${{ hashFiles('harness/environments/constraints/*.txt') }}
      - name: Trust the packages of Debian 13, and take their mirror from its image
        if: matrix.name == 'onednn'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq debian-archive-keyring
          mirror=$(docker run --rm debian:13 sed -n '/^URIs: /{s///p;q}' /etc/apt/sources.list.d/debian.sources)
          echo "DEBIAN_MIRROR=$mirror" >> "$GITHUB_ENV"
      - run: pip install tox
      - if: matrix.name != 'ortreleases'
        run: tox -e "$NAME" -- --pristine --explain --build-for-scripts --workarounds
      - if: matrix.name == 'ortreleases'
        run: tox -e "$NAME" -- --pristine --blame
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.name }}
          path: reports/${{ matrix.name }}/results.json

  tests:
    name: tests (${{ matrix.name }})
    runs-on: ubuntu-latest
    timeout-minutes: 150
    strategy:
      fail-fast: false
      matrix:
        name: [history, optional, pretrained]
    env:
      NAME: ${{ matrix.name }}
      HARNESS_TESTS_NEED_FIREFOX: "1" # the runner's image has it
      UV_TORCH_BACKEND: cpu
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install Python 3.7, which neither uv nor setup-python offers
        if: matrix.name == 'history'
        uses: mamba-org/setup-micromamba@v3
        with:
          environment-name: python37
          create-args: python=3.7
          init-shell: none
          micromamba-root-path: ${{ runner.temp }}/micromamba
      - name: Put python3.7 on PATH, and no other program of that environment
        if: matrix.name == 'history'
        run: sudo ln -s "$RUNNER_TEMP/micromamba/envs/python37/bin/python3.7" /usr/local/bin/python3.7
      - run: pip install tox
      - run: tox -e "$NAME"

  search:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      UV_TORCH_BACKEND: cpu
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install tox
      - uses: actions/cache/restore@v6
        with:
          path: reports/seen.json
          key: seen-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: seen-
      - name: Search with a new seed
        # It fails on a finding that no earlier night had, and the artifact holds that. Findings are no part of the matrix.
        run: tox -e search -- --torch latest --budget 3000 --non-finite --pristine --seen reports/seen.json
      - uses: actions/cache/save@v6
        if: ${{ !cancelled() }}
        with:
          path: reports/seen.json
          key: seen-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: search
          path: reports/search

  publish:
    needs: cells
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install .
      - uses: actions/download-artifact@v8
        with:
          pattern: results-*
          path: reports/nightly-parts
      - name: Merge what arrived, and mark what is missing
        run: harness report reports/nightly-parts reports/published/relay --expect all --out reports/nightly
      - name: Compare with the published results
        # Status 1 is a finding, which belongs in the summary and must not hold the page back.
        run: harness diff reports/published reports/nightly --markdown - >> "$GITHUB_STEP_SUMMARY" || [ $? -eq 1 ]
      - uses: actions/upload-pages-artifact@v5
        with:
          path: reports/nightly
      - id: deploy
        uses: actions/deploy-pages@v5
