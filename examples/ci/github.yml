# Copy this to .github/workflows/stalltrace.yml.
name: stalltrace
on:
  pull_request:
  merge_group: # a merge queue waits for every required check
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write # for the comment

jobs:
  stalltrace:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt # with the CUDA build of PyTorch

      - id: gate
        uses: OWNER/stalltrace@main
        with:
          command: python train.py --steps 30
          comment: true

      # The HTML page, and a baseline made from this run.
      - if: ${{ !cancelled() && steps.gate.outputs.reports }}
        uses: actions/upload-artifact@v6
        with:
          name: stalltrace-${{ strategy.job-index }} # a matrix's jobs cannot share a name
          path: ${{ steps.gate.outputs.reports }}
