# Copy this to .github/workflows/. Put the repository from which you got kbisect in place of
# OWNER/kbisect, and a commit of it in place of `main`.
name: Watch Keras

on:
  schedule:
    - cron: "23 4 * * *"
  workflow_dispatch:

concurrency: watch-keras

jobs:
  # Keras's newest code runs in this job, so it may only read.
  look:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install . pytest keras jax
      - uses: OWNER/kbisect@main
        with:
          probe: tests/
          options: --backend jax

  # This job runs nothing from the first. It takes the result as text.
  post:
    needs: look
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      issues: write
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: OWNER/kbisect@main
        with:
          issue-in: ${{ github.repository }}
