name: kbisect watch
description: >
  Runs your tests on the newest commit of Keras or another package, and names the commit that broke
  them. Use it twice: in a job that can only read, to search, and in a second job, to post.

inputs:
  probe:
    description: Your tests or script.
    default: tests/
  options:
    description: More options of `kbisect watch`, as you would type them.
    default: ""
  name:
    description: Tells several watches in one repository apart, such as one for each backend.
    default: default
  issue-in:
    description: >
      OWNER/REPO. With this, the action runs nothing. It takes the result of an earlier job, and
      keeps one issue there for each commit that was blamed.
    default: ""

outputs:
  status:
    description: works, broke, still-broken or fixed. Empty if the look did not finish.
    value: ${{ steps.look.outputs.status }}
  culprit:
    description: The commit that broke the probe, while it is broken.
    value: ${{ steps.look.outputs.culprit }}

runs:
  using: composite
  steps:
    - name: Install kbisect beside your environment
      shell: bash
      run: |
        python -m venv --without-pip "$RUNNER_TEMP/kbisect"
        python -m pip --python "$RUNNER_TEMP/kbisect/bin/python" install --quiet "$GITHUB_ACTION_PATH"

    - name: Restore what the last look remembered
      if: inputs.issue-in == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/kbisect-watch
        key: kbisect-watch-${{ inputs.name }}.${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: kbisect-watch-${{ inputs.name }}.

    - name: Look at the newest commit
      id: look
      if: inputs.issue-in == ''
      shell: bash
      env:
        PROBE: ${{ inputs.probe }}
        OPTIONS: ${{ inputs.options }}
      run: |
        folder=$RUNNER_TEMP/kbisect-watch
        # xargs splits at spaces and honours quotes, and runs nothing that the text holds.
        mapfile -d '' words < <(printf '%s' "$OPTIONS" | xargs -r printf '%s\0')
        code=0
        "$RUNNER_TEMP/kbisect/bin/kbisect" watch --out "$folder" --python "$(command -v python)" \
            --budget 5h "$PROBE" "${words[@]}" || code=$?
        if [ "$code" -le 1 ]; then
            python -I - "$folder/result.json" >> "$GITHUB_OUTPUT" << 'PYTHON'
        import json, sys
        result = json.load(open(sys.argv[1]))
        status = result["watch"]["status"]
        culprit = result["culprit"] if status in ("broke", "still-broken") else None
        print(f"status={status}")
        print(f"culprit={culprit['id'] if culprit else ''}")
        PYTHON
        fi
        exit "$code"

    - name: Keep it for the next look
      if: always() && inputs.issue-in == ''
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/kbisect-watch
        key: kbisect-watch-${{ inputs.name }}.${{ github.run_id }}-${{ github.run_attempt }}

    - name: Hand the result to the job that posts
      if: always() && inputs.issue-in == ''
      uses: actions/upload-artifact@v6
      with:
        name: kbisect-watch-${{ inputs.name }}
        path: |
          ${{ runner.temp }}/kbisect-watch/watch.json
          ${{ runner.temp }}/kbisect-watch/result.json
          ${{ runner.temp }}/kbisect-watch/report.md
        overwrite: true

    - name: Fetch the result
      if: inputs.issue-in != ''
      uses: actions/download-artifact@v6
      with:
        name: kbisect-watch-${{ inputs.name }}
        path: ${{ runner.temp }}/kbisect-watch

    - name: Open, update or close the issues
      if: inputs.issue-in != ''
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        REPOSITORY: ${{ inputs.issue-in }}
      run: |
        "$RUNNER_TEMP/kbisect/bin/kbisect" report "$RUNNER_TEMP/kbisect-watch" --issue-in "$REPOSITORY"
