name: CI

on:
  push:
    branches: [main]
  pull_request:
  # A release of JAX can break graphtool with no commit here.
  schedule:
    - cron: "0 6 * * 1"

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: make lint check docs

  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - if: matrix.python == '3.11'
        run: make frameworks
      # The runner comes with Chrome and Node.
      - run: make tests/node/node_modules test-all

  # Flax holds JAX back, so this job leaves it out. It gets the JAX that a new user gets.
  newest-jax:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: make tests/node/node_modules test-all EXTRAS=test

  chips:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
          cache: pip
      # Ubuntu forbids the namespace that takes the network away.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test-chips CHIPS=cuda,tpu
