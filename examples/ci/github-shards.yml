# Copy to .github/workflows/qualify.yml. Require the job "merge": a shard alone qualifies nothing.
name: qualify
on: [push, pull_request]
permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        index: [1, 2, 3]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # Install the project's dependencies here: checks have no network.
      - uses: qualify/qualify@main
        with:
          shard: ${{ matrix.index }}/${{ strategy.job-total }}

  merge:
    needs: shard
    if: always() # GitHub counts a required job that was skipped as passed
    runs-on: ubuntu-24.04
    steps:
      - uses: qualify/qualify@main
        with:
          merge: true
