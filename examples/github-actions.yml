# Gates a pull request that changes the line `tensorrt_llm==VERSION` in requirements.txt.
#
# Copy it to .github/workflows/. Set the repository variable TRTLLM_GATE_SOURCE to what pip should
# install, such as a git URL that names a commit. The runner needs Python 3.10 or later, NVIDIA's
# driver, the CUDA toolkit and Open MPI. Environments and engines stay in its own cache.
name: TensorRT-LLM upgrade

on:
  pull_request:
    paths: [requirements.txt]

permissions:
  contents: read

concurrency:
  group: trtllm-gate-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  gate:
    # A fork must not choose what is installed on your machine.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux, x64] # add the label of your GPU runners
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # the merge, and the base branch as its first parent
          persist-credentials: false

      - name: Read the two versions
        id: versions
        run: |
          pin() {
            git show "$1:requirements.txt" |
              sed -nE 's/^tensorrt[-_]llm(\[[^]]*\])? *== *([0-9][0-9a-z.+]*).*/\2/Ip' |
              grep -m1 . || { echo "::error::$1 has no pin on tensorrt_llm" >&2; return 1; }
          }
          old=$(pin HEAD^1)
          new=$(pin HEAD)
          printf 'old=%s\nnew=%s\n' "$old" "$new" >> "$GITHUB_OUTPUT"

      - name: Install trtllm-gate
        id: install
        if: steps.versions.outputs.old != steps.versions.outputs.new
        env:
          SOURCE: ${{ vars.TRTLLM_GATE_SOURCE }}
        run: |
          python3 -m venv --clear "$RUNNER_TEMP/gate"
          "$RUNNER_TEMP/gate/bin/pip" install "${SOURCE:?set the variable TRTLLM_GATE_SOURCE}"
          echo "$RUNNER_TEMP/gate/bin" >> "$GITHUB_PATH"
          # A baseline holds for one suite on one model of GPU.
          key=$({
            "$RUNNER_TEMP/gate/bin/pip" freeze | grep -i '^trtllm.gate'
            nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
          } | sha256sum | cut -c1-16)
          echo "key=$key" >> "$GITHUB_OUTPUT"

      - name: Restore the baseline
        id: baseline
        if: steps.install.outcome == 'success'
        uses: actions/cache/restore@v4
        with:
          path: gate-baseline
          key: trtllm-gate-${{ steps.versions.outputs.old }}-${{ steps.install.outputs.key }}

      - name: Run the baseline
        id: fresh
        if: steps.install.outcome == 'success' && steps.baseline.outputs.cache-hit != 'true'
        env:
          OLD: ${{ steps.versions.outputs.old }}
        run: |
          # The verdict judges a baseline that fails. Only one that passes is worth keeping.
          if trtllm-gate run "$OLD" --out gate-baseline; then
            echo "keep=true" >> "$GITHUB_OUTPUT"
          fi

      - name: Keep the baseline
        if: steps.fresh.outputs.keep == 'true'
        uses: actions/cache/save@v4
        with:
          path: gate-baseline
          key: ${{ steps.baseline.outputs.cache-primary-key }}

      - name: Check the upgrade
        if: steps.install.outcome == 'success'
        env:
          NEW: ${{ steps.versions.outputs.new }}
        run: trtllm-gate check gate-baseline "$NEW" --out gate-report

      - name: Show the report
        if: ${{ !cancelled() && hashFiles('gate-report/report.md') != '' }}
        run: cat gate-report/report.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        with:
          name: trtllm-gate
          path: |
            gate-report
            gate-baseline

      - name: Prune the runner's cache
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: trtllm-gate cache prune
