name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: ./run-tests
      - run: ./run-tests -m "thorough and not system"
      - name: Style, types and layers
        if: matrix.python == '3.11'
        run: |
          .ci/install test,lint
          .venv/bin/ruff check .
          .venv/bin/ruff format --check .
          .venv/bin/mypy
          .venv/bin/lint-imports

  lowest-dependencies:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Run the demo with the lowest versions that pyproject.toml allows
        run: |
          pip install uv
          uv pip install --system --only-binary :all: --resolution lowest-direct -r pyproject.toml
          uv pip install --system .
          cord_demo demo

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: docker build -f containers/Dockerfile -t cord_fmri .
      - name: Run the demo as an ordinary user, with a read-only root and no network
        run: |
          mkdir demo
          docker run --rm --read-only --network none --user "$(id -u):$(id -g)" \
            --volume "$PWD/demo:/demo" --entrypoint cord_demo cord_fmri /demo
      - name: Convert the image, and run the SIF on the demo's scans as an ordinary user
        run: |
          sudo add-apt-repository -y ppa:apptainer/ppa
          sudo apt-get install -y apptainer
          docker save -o cord_fmri.tar cord_fmri
          apptainer build cord_fmri.sif containers/cord_fmri.def
          mkdir out
          for level in participant group; do
            apptainer run --cleanenv --no-home --bind "$PWD/demo/fmriprep:/data:ro" \
              --bind "$PWD/out:/out" cord_fmri.sif /data /out "$level"
          done
          test -f out/group.html
