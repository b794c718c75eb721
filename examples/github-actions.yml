# Gates a pull request that upgrades TensorRT-LLM, in either of two ways:
#   - the tag in the Dockerfile's `FROM nvcr.io/nvidia/tensorrt-llm/release:VERSION`;
#   - the line `tensorrt_llm==VERSION` in requirements.txt.
#
# Copy it to .github/workflows/. Set the repository variable TRTLLM_GATE_SOURCE to what pip should
# install, such as a git URL that names a commit. The runner needs Python 3.10 or later and NVIDIA's
# driver. For a tag it needs Docker with NVIDIA's container toolkit; for a pin, the CUDA toolkit,
# Open MPI and git. Environments and engines stay in its own cache.
name: TensorRT-LLM upgrade

on:
  pull_request:
    paths: [Dockerfile, requirements.txt]

permissions:
  contents: read

concurrency:
  group: trtllm-gate-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  IMAGE: nvcr.io/nvidia/tensorrt-llm/release
  OWN_TESTS: gate_tests # your own tests, if this folder exists; see examples/own_tests
  LLM_OPTIONS: llm_options.yaml # what you give to trtllm-serve, if this file exists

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
          tag() {
            git show "$1:Dockerfile" 2>/dev/null |
              sed -nE "s#^FROM +(--[^ ]+ +)*$IMAGE:([0-9][0-9a-z.]*).*#\2#Ip" | sed -n 1p || true
          }
          pin() {
            git show "$1:requirements.txt" 2>/dev/null |
              sed -nE 's/^tensorrt[-_]llm(\[[^]]*\])? *== *([0-9][0-9a-z.+]*).*/\2/Ip' | sed -n 1p || true
          }
          found=""
          for way in tag pin; do
            old=$($way HEAD^1) new=$($way HEAD)
            found="$found$old$new"
            if [ "$old" != "$new" ]; then
              [ -n "$old" ] && [ -n "$new" ] || { echo "Only one side has a $way." >&2; exit 1; }
              printf 'way=%s\nold=%s\nnew=%s\n' "$way" "$old" "$new" >> "$GITHUB_OUTPUT"
              exit
            fi
          done
          [ -n "$found" ] || { echo "Neither file names a version of TensorRT-LLM." >&2; exit 1; }

      - name: Install trtllm-gate
        id: install
        if: steps.versions.outputs.way
        env:
          SOURCE: ${{ vars.TRTLLM_GATE_SOURCE }}
          WAY: ${{ steps.versions.outputs.way }}
        run: |
          tools="$RUNNER_TEMP/gate"
          python3 -m venv --clear "$tools"
          "$tools/bin/pip" wheel --no-deps -w "$tools/wheel" "${SOURCE:?set TRTLLM_GATE_SOURCE}"
          "$tools/bin/pip" install "$tools"/wheel/*.whl
          echo "$tools/bin" >> "$GITHUB_PATH"

          # run-suite VERSION FOLDER: the suite with your tests and options, in an image or here.
          cat > "$tools/bin/run-suite" <<'END'
          #!/bin/bash
          own=()
          [ -d "$OWN_TESTS" ] && own+=("$OWN_TESTS")
          [ -f "$LLM_OPTIONS" ] && own+=("--llm-options=$LLM_OPTIONS")
          [ "$WAY" = pin ] && exec trtllm-gate run "$1" --out "$2" -- "${own[@]}"
          mkdir -p "$HOME/.cache/trtllm-gate-images"
          exec docker run --rm --gpus all --ipc=host --ulimit memlock=-1 --ulimit stack=67108864 \
            --user "$(id -u):$(id -g)" -e HOME=/cache -e USER=gate \
            -e OMPI_MCA_btl_tcp_if_include=lo -e OMPI_MCA_oob_tcp_if_include=lo \
            -v "$HOME/.cache/trtllm-gate-images:/cache" -v "$RUNNER_TEMP/gate/wheel:/wheel:ro" \
            -v "$PWD:/src" -w /src "$IMAGE:$1" sh -c '
              python3 -m venv /tmp/gate && /tmp/gate/bin/pip install -q /wheel/*.whl &&
              /tmp/gate/bin/trtllm-gate run "$(command -v python3)" "$@"' sh --out "$2" -- "${own[@]}"
          END
          chmod +x "$tools/bin/run-suite"
          echo "WAY=$WAY" >> "$GITHUB_ENV"

          # A baseline holds for one suite, with your tests and options, on one model of GPU.
          key=$({
            echo "$WAY"
            cat "$tools"/wheel/*.whl
            git ls-files --stage -- "$OWN_TESTS" "$LLM_OPTIONS"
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
          if run-suite "$OLD" gate-baseline; then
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
        run: |
          run-suite "$NEW" gate-candidate || echo "The candidate did not pass by itself."
          trtllm-gate check gate-baseline gate-candidate --out gate-report

      - name: Find the lines of this repository that the upgrade breaks
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        env:
          OLD: ${{ steps.versions.outputs.old }}
          NEW: ${{ steps.versions.outputs.new }}
        run: trtllm-gate preflight "$OLD" "$NEW" .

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
            gate-candidate

      - name: Prune the runner's cache
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: trtllm-gate cache prune
