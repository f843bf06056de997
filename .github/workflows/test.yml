name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: ./ops/test

  checks:
    runs-on: ubuntu-24.04
    # Ubuntu 24.04 has no clang-tidy 22.
    container: debian:12
    timeout-minutes: 90
    env:
      NIGHTBENCH_OPTIONAL: cuda
    steps:
      - run: apt-get update && apt-get install -y git ca-certificates && git config --system safe.directory "$PWD"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: ./.ci/run

  slow:
    strategy:
      fail-fast: false
      matrix:
        group: [alone, browser, chaos, cross, external, fuzz, install, kernels, kit, namespaces, quality, samples, sanitize,
                servers, simulation, slurm, statistics, thread, wheel, no-root]
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env:
      # These runners have no CUDA toolkit for half of `kernels`, and no folder of other tools' files.
      NIGHTBENCH_OPTIONAL: kernels samples
      CHROMIUM: google-chrome
      GROUP: ${{ matrix.group }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      # Slurm and the namespaces need root.
      - run: sudo --preserve-env env "PATH=$PATH" ./ops/test-slow "$GROUP"
