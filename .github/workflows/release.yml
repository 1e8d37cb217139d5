# Builds the command and the Python wheels. A tag also drafts a release that holds them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUST: "1.95"

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install Rust
        run: |
          rustup toolchain install "$RUST" --profile minimal
          rustup default "$RUST"
      - name: Test the store and the search
        run: cargo test --locked --package quipdb --test durability --test search
      - name: Build the command
        run: cargo build --release --locked --package quipdb-cli
      - name: Try the command
        run: |
          target/release/quipdb --db command.db add docs/samples
          target/release/quipdb --db command.db search docs/samples/sunset-small.jpg -k 2 | grep /sunset.jpg
      - name: Pack the command
        run: |
          name="quipdb-$TARGET"
          mkdir dist "$name"
          cp README.md LICENSE-* "$name"
          if [ "$RUNNER_OS" = Windows ]; then
            cp target/release/quipdb.exe "$name"
            7z a "dist/$name.zip" "$name"
          else
            cp target/release/quipdb "$name"
            tar -czf "dist/$name.tar.gz" "$name"
          fi
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: ${{ env.RUST }}
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --locked --out wheels --manifest-path tools/python/Cargo.toml
      - name: Try the wheel
        run: |
          python -m pip install wheels/*.whl
          python -c 'import quipdb; assert quipdb.open("wheel.db").add("docs/samples").added == 12'
          cp wheels/*.whl dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --repo "$GITHUB_REPOSITORY"
