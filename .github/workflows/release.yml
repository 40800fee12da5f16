# A tag such as v0.1.0 drafts a release with an archive, a wheel and an npm package for each platform.
# Started by hand, it only builds and tries them. It publishes to no registry.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/test.yml

  packages:
    strategy:
      fail-fast: false
      # packaging/npm lists the same platforms.
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc, extension: .exe }
    runs-on: ${{ matrix.runner }}
    env:
      DRIFTGATE: target/${{ matrix.target }}/release/driftgate${{ matrix.extension }}
      # The program must not need the Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: mkdir dist
      # On Linux this builds in a container with glibc 2.28, and fails if the binary needs a later one.
      - name: Build the program and the wheel
        uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: "1.95"
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --auditwheel check --out dist
      - name: The tag is the version
        if: github.ref_type == 'tag'
        run: test "$("$DRIFTGATE" --version)" = "driftgate ${GITHUB_REF_NAME#v}"
      - run: packaging/archive dist
      - run: packaging/npm dist
      - run: python packaging/try_packages.py dist
      - name: Keep one copy of the launcher
        if: matrix.target != 'x86_64-unknown-linux-gnu'
        run: rm dist/driftgate-[0-9]*.tgz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: [test, packages]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --generate-notes --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
