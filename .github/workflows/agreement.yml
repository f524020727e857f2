name: Search for disagreements

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  search:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, bounds: 0, offset: 0 }
          - { os: ubuntu-latest, bounds: 1, offset: 10000 }
          - { os: macos-latest, bounds: 0, offset: 20000 }
          - { os: windows-latest, bounds: 0, offset: 30000 }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - if: runner.os == 'macOS'
        run: brew install libomp # LightGBM and XGBoost need it.
      - run: python -m pip install -e ".[dev]"
      - name: Search with seeds that no earlier run had
        shell: bash
        env:
          NUMBA_BOUNDSCHECK: ${{ matrix.bounds }}
          OFFSET: ${{ matrix.offset }}
        run: |
          mkdir found
          python -m pip freeze > found/versions.txt
          python -m bench.agreement found/search.jsonl --first-seed $((GITHUB_RUN_NUMBER * 100000 + OFFSET))
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: found-${{ matrix.offset }}
          path: found
