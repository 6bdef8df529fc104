# Every step is a make target, so that it runs the same on a laptop. See CONTRIBUTING.md.
name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - run: make lint verify-generated

  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - run: sudo apt-get update # hack/tool unpacks promtool from a package
      - run: make test-unit
      - run: make test-chart
      - run: make test-simulation
      - run: make test-integration

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - run: make dist PLATFORMS='linux/amd64 linux/arm64 darwin/arm64'
      - run: docker buildx create --use && docker buildx build --platform linux/amd64,linux/arm64 .

  e2e:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - run: sudo --preserve-env env "PATH=$PATH" make e2e
