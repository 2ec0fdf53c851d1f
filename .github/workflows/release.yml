name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

concurrency:
  group: release
  cancel-in-progress: false

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  # Runs the tests and their peers, so it can only read.
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: rustup toolchain install --profile minimal "$RUSTUP_TOOLCHAIN"
      - run: cargo xtask check-tag
      - run: .github/in-debian.sh cargo xtask release
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: dist
          path: target/dist
          if-no-files-found: error

  publish:
    needs: gate
    environment: release
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      attestations: write
      contents: write # for the GitHub release
      id-token: write # for the attestations and crates.io
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: rustup toolchain install --profile minimal "$RUSTUP_TOOLCHAIN"
      # Again, since this job can wait long for its reviewer, and can be rerun alone.
      - run: cargo xtask check-tag
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: dist
          path: target/dist
      - run: sha256sum --check --strict SHA256SUMS
        working-directory: target/dist
      - name: Check that Cargo would upload the packages that passed the gate
        run: |
          cargo package --locked --no-verify --workspace --exclude xtask --exclude larkrein-embedding
          for package in target/dist/*.crate; do cmp "$package" "target/package/${package##*/}"; done
      - uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-checksums: target/dist/SHA256SUMS
      - uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        with:
          subject-path: target/dist/*.tar.gz
          sbom-path: target/dist/larkrein.cdx.json
      - uses: rust-lang/crates-io-auth-action@c6f97d42243bad5fab37ca0427f495c86d5b1a18 # v1.0.5
        id: crates
      - run: cargo publish --locked --no-verify --workspace
        env:
          CARGO_REGISTRY_TOKEN: ${{ steps.crates.outputs.token }}
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md." target/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
