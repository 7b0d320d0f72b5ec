name: stalltrace
description: >-
  Runs PyTorch training on a null GPU, and fails a pull request that adds a sync, a quadratic hook
  or cross-host traffic.
branding:
  icon: activity
  color: red

inputs:
  command:
    description: The training command, for bash. It must run at least 12 optimizer steps.
    required: true
  baseline:
    description: >-
      The baseline to compare with. The default is stalltrace-baseline.json, if it is there. With
      none, any error fails the job.
    default: ""
  config:
    description: Budgets and accepted findings. The default is stalltrace.conf, if it is there.
    default: ""
  run-options:
    description: More options for `stalltrace run`, split at white space.
    default: ""
  working-directory:
    description: Where the command runs. The baseline and the config are relative to it.
    default: .
  comment:
    description: Whether to keep one comment on the pull request. It needs `pull-requests` to write.
    default: "false"
  name:
    description: What the comment calls this gate. The default is the job's id.
    default: ""
  token:
    description: The token that writes the comment.
    default: ${{ github.token }}

outputs:
  verdict:
    description: pass, fail, inconclusive, or error for bad input.
    value: ${{ steps.gate.outputs.verdict }}
  reports:
    description: The folder that holds the files below.
    value: ${{ steps.gate.outputs.reports }}
  markdown:
    description: The path of the summary.
    value: ${{ steps.gate.outputs.markdown }}
  html:
    description: The path of the HTML page.
    value: ${{ steps.gate.outputs.html }}
  sarif:
    description: The path of the SARIF file.
    value: ${{ steps.gate.outputs.sarif }}
  junit:
    description: The path of the JUnit file.
    value: ${{ steps.gate.outputs.junit }}
  json:
    description: The path of the JSON report.
    value: ${{ steps.gate.outputs.json }}
  new-baseline:
    description: The path of a baseline made from this run. It is empty if the run is inconclusive.
    value: ${{ steps.gate.outputs.new-baseline }}
  recording:
    description: The folder of the traces.
    value: ${{ steps.gate.outputs.recording }}

# No `run` holds an expression: inputs reach the shell as variables, and so as data.
runs:
  using: composite
  steps:
    - id: install
      name: Install stalltrace
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/package/github-action" install'
      env:
        MATRIX_INDEX: ${{ strategy.job-index }}

    - id: restore
      name: Restore the compiled hook
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.install.outputs.hooks }}
        key: ${{ steps.install.outputs.hooks-prefix }}
        restore-keys: ${{ steps.install.outputs.hooks-prefix }}

    - id: gate
      name: Record and check
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/package/github-action" gate'
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_RUN_OPTIONS: ${{ inputs.run-options }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        HOOKS_PREFIX: ${{ steps.install.outputs.hooks-prefix }}
        HEAD_SHA: ${{ github.event.pull_request.head.sha }}
        PULL_REQUEST_STATE: ${{ github.event.pull_request.state }}

    # Not in a post step, which a failed gate would skip.
    - name: Save the compiled hook
      if: steps.gate.outputs.hooks-key != ''
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.install.outputs.hooks }}
        key: ${{ steps.gate.outputs.hooks-key }}

    - name: Comment
      if: inputs.comment == 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/package/github-action" comment'
      env:
        GH_TOKEN: ${{ inputs.token }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        MATRIX_INDEX: ${{ strategy.job-index }}
        MATRIX_VALUES: ${{ join(matrix.*, ', ') }}
        HEAD_SHA: ${{ github.event.pull_request.head.sha }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        MARKDOWN: ${{ steps.gate.outputs.markdown }}

    - name: Verdict
      shell: bash
      run: exit "${STATUS:-2}"
      env:
        STATUS: ${{ steps.gate.outputs.status }}
