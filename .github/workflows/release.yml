# For a tag such as v0.2.0, builds the static Linux binaries and attaches them to a draft release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - {target: x86_64-unknown-linux-musl, runner: ubuntu-24.04}
          - {target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install the Rust version that Cargo.toml names
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --target "$TARGET"
          rustup default "$version"

      - name: Build for x86-64
        if: runner.arch == 'X64'
        run: scripts/build-musl --profile-guided

      # scripts/build-musl is for x86-64 only.
      - name: Build for Arm
        if: runner.arch == 'ARM64'
        env:
          CC: /bin/false
          CARGO_PROFILE_RELEASE_LTO: thin
          RUSTFLAGS: -Clinker=rust-lld
        run: |
          cargo build --release --locked --target "$TARGET" --bin kajaq --features aws-msk-iam
          mkdir -p target/static
          strip -o target/static/kajaq "target/$TARGET/release/kajaq"

      - name: Check that it is static, has the tag's version, and runs the demo
        working-directory: target/static
        run: |
          layout=$(readelf --wide --program-headers --dynamic kajaq)
          if grep -E 'INTERP|NEEDED' <<<"$layout"; then
            exit 1
          fi
          diff <(./kajaq --version) <(echo "kajaq ${GITHUB_REF_NAME#v}")
          env -i ./kajaq demo

      - name: Pack
        run: tar -czf "kajaq-$GITHUB_REF_NAME-$TARGET.tar.gz" LICENSE-APACHE LICENSE-MIT -C target/static kajaq

      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.target }}
          path: kajaq-*.tar.gz
          if-no-files-found: error

  release:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          merge-multiple: true

      - name: Create a draft release
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum kajaq-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes kajaq-*.tar.gz SHA256SUMS
