# NOT RUN YET: this has been checked with actionlint, but never on GitHub. Delete this comment after its first green run.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    # .ci/run needs root and Debian's packages. Its tests create namespaces and mounts, and leave orphans to an init.
    container:
      image: python:3.11-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # .ci/run installs earlier releases from the history.
          persist-credentials: false
      - name: Let root clone a checkout that the runner owns
        run: |
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
          git config --system --add safe.directory "$GITHUB_WORKSPACE/.git"
      - run: .ci/run
