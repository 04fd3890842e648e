name: torch-onnx-harness
description: Fail the job unless your model's ONNX export gives PyTorch's answer. docs/gate.md is its manual.

inputs:
  command:
    description: >-
      What follows `harness`, such as `check model.py --torch 2.16`. It is split into words as a shell would,
      and nothing in it is expanded.
    required: true
  working-directory:
    description: The folder to run it in.
    default: .
  artifact:
    description: The name under which the page is uploaded. By default each run of the action has its own.
    default: ""
  cache:
    description: Whether to keep the environments in the repository's cache.
    default: "true"

outputs:
  status:
    description: The command's exit status. 1 is a finding, and 2 a wrong call or a failure of the harness.
    value: ${{ steps.run.outputs.status }}
  report:
    description: The folder that holds index.html and results.json.
    value: ${{ steps.run.outputs.report }}
  junit:
    description: The JUnit report.
    value: ${{ steps.run.outputs.junit }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.11" # uv downloads any other that a torch needs
        update-environment: false # the job's later steps keep their own Python

    - id: install
      name: Install the harness
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        tool="$RUNNER_TEMP/torch-onnx-harness/tool"
        "$PYTHON" -m venv --clear "$tool"
        "$tool/bin/python" -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
        echo "python=$tool/bin/python" >> "$GITHUB_OUTPUT"

    - id: plan
      name: Read the command
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        HARNESS_COMMAND: ${{ inputs.command }}
      run: '"$PYTHON" -I -m harness.cli.action plan'

    - id: restore
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.plan.outputs.cached }}
        key: ${{ steps.plan.outputs.key }}
        restore-keys: ${{ steps.plan.outputs.key }}

    - id: run
      name: Run the harness
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        HARNESS_COMMAND: ${{ inputs.command }}
      run: exec "$PYTHON" -I -m harness.cli.action run

    # actions/cache by itself saves nothing from a job that fails, and a gate's first runs often do.
    - if: ${{ !cancelled() && inputs.cache == 'true' && steps.run.outputs.key && steps.run.outputs.key != steps.restore.outputs.cache-matched-key }}
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.plan.outputs.cached }}
        key: ${{ steps.run.outputs.key }}

    - if: ${{ !cancelled() && steps.run.outputs.upload }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact || steps.run.outputs.artifact }}
        path: ${{ steps.run.outputs.upload }}
        if-no-files-found: ignore
