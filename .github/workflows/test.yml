# Runs the tests on each system. The linters, the browser and ClickHouse are in .ci/run.
name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95 --profile minimal --no-self-update && rustup default 1.95
      - uses: Swatinem/rust-cache@v2
      - if: runner.os != 'Windows'
        run: cargo test --locked --no-fail-fast
      # The other modules have tests that expect sh, or paths as Unix spells them.
      - if: runner.os == 'Windows'
        run: >-
          cargo test --locked --test cli --
          assertions:: baseline:: check:: compare:: contract:: explain:: hook::claims:: hook::prompts::
          hygiene:: ledger:: serve::watcher::
      - if: runner.os == 'Windows'
        run: cargo test --locked --package driftgate-system
