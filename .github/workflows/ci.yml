name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          # Cargo cannot install from a shallow clone, and tests/outside/run does.
          fetch-depth: 0
      - run: .ci/run
