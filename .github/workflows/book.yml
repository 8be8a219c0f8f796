name: Book

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 5 * * 1" # weekly, so that a vanished download or package is noticed
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run
        env:
          CHROMIUM: google-chrome

  oldest:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make test-oldest

  library:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: macos-latest
            tests: tests/library lib
          - os: windows-latest # has no Stan
            tests: >-
              tests/library/design tests/library/marginal tests/library/mixed tests/library/results
              tests/library/shrinkage tests/library/teaching -k "not bayes"
    env:
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install --requirement requirements.txt --editable .
      - if: runner.os == 'macOS'
        run: python -m depdata install-stan
      - run: python -m pytest --numprocesses=auto ${{ matrix.tests }}

  publish:
    if: github.ref == 'refs/heads/main' && github.event_name != 'schedule'
    needs: test
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    env:
      # Solutions are published only on request, through the variables EDITION and RELEASE.
      TARGET: ${{ vars.EDITION == 'full' && 'book' || 'student' }}
      RELEASE: ${{ vars.RELEASE }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: make pdf RELEASE= && make "$TARGET"
      - uses: actions/upload-pages-artifact@v4
        with:
          path: ${{ env.TARGET == 'book' && '_build/html' || '_build/student' }}
      - id: deploy
        uses: actions/deploy-pages@v4
