# Copy this to .github/workflows/ in the repository that holds your probe, and start it from the
# Actions tab. The report appears on the run's summary page.
name: Find the Keras commit

on:
  workflow_dispatch:
    inputs:
      kbisect:
        description: The git URL of kbisect
        required: true
      good:
        description: A Keras version that works
        default: 3.6.0
      bad:
        description: A Keras version that does not
        default: 3.7.0
      probe:
        description: The script that shows the bug
        default: probe.py

permissions:
  contents: read

jobs:
  bisect:
    runs-on: ubuntu-latest
    env:
      SOURCE: ${{ inputs.kbisect }}
      GOOD: ${{ inputs.good }}
      BAD: ${{ inputs.bad }}
      PROBE: ${{ inputs.probe }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false # the searched commits run in this job
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "kbisect[tensorflow] @ git+$SOURCE"
      - run: kbisect run --good "$GOOD" --bad "$BAD" --budget 5h --explain "$PROBE"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: kbisect-out
          path: kbisect-out
