"""Where commands live. Each line that should break holds `xqa`, which only the old release has."""

import json
import textwrap
from pathlib import Path

import pytest
from preflight import releases

CELLS = [
    {"cell_type": "markdown", "source": ["Use trtllm-serve --port 1\n"]},
    {"cell_type": "code", "source": ["%pip install x\n", "flags = '--enable_xqa disable'\n"]},
    {"cell_type": "code", "source": ["if True:\n", "    !trtllm-serve a/b \\\n", "  {flags}"]},
    {"cell_type": "code", "source": ["%%bash\n", "trtllm-build --enable_xqa disable"]},
]
DEPLOYMENTS = {
    "compose.yaml": """
        x-common: &common
          entrypoint: trtllm-serve
        services:
          trtllm-serve:
            container_name: trtllm-serve
            command: >
              trtllm-serve ${MODEL:-a/b}
              --port 8000
              --enable_xqa disable
          merged:
            <<: *common
            command: a/b
              --enable_xqa disable
          list:
            depends_on: [trtllm-serve]
            command: ["trtllm-serve", "a/b",
                      "--enable_xqa", "disable"]
          shell:
            environment:
              - EXTRA=--enable_xqa disable
            command: bash -c "trtllm-serve a/b $$EXTRA"
          unfolded:
            command: |
              trtllm-serve a/b
                --enable_xqa disable
          string:
            command: "trtllm-serve \\"a/b\\"
              --enable_xqa disable"
          quoted:
            command: >-
              bash -c "cd /app &&
                trtllm-serve a/b
                --enable_xqa disable"
    """,
    "pods.yml": """
        kind: Service
        metadata: {name: trtllm-serve, labels: {app: trtllm-serve}}
        ---
        kind: Pod
        spec:
          initContainers:
            - command: [/bin/sh, -c]
              args:
                - |
                  set -e
                  trtllm-build --checkpoint_dir $(DIR) \\
                    --enable_xqa disable
          containers:
            - name: trtllm-serve
              args:
                - $(MODEL)
                - --port=8000
                - --enable_xqa
                - disable
              command: ["trtllm-serve"]
              env:
                - {name: MODEL, value: a/b}
                - {name: TOKEN, valueFrom: {secretKeyRef: {name: t}}}
    """,
    "helm.yaml": """
        {{- /* The server.
               It runs trtllm-serve --port. */}}
        metadata:
          name: {{ include "chart.name" . }}-trtllm-serve
          labels:
            {{- include "chart.labels" . | nindent 4 }}
        containers:
          - image: "{{ .Values.image }}:{{ .Values.tag | default "1" }}"
            command:
              - trtllm-serve
              - {{ .Values.model | quote }}
              {{- if .Values.fast }}
              - --enable_xqa=disable
              {{- end }}
    """,
    "workflow.yml": """
        on: [push]
        env:
          FLAGS: --enable_xqa disable
        jobs:
          trtllm-build:
            steps:
              - name: Run trtllm-build --for everything
                run: trtllm-build --max_batch_size ${{ matrix.size }} ${{ env.FLAGS }}
              - command: {argv: [trtllm-build, --enable_xqa, disable]}
              - run: |
                  docker run --name trtllm-serve --gpus all image \\
                    trtllm-serve a/b --enable_xqa disable &
                  docker logs trtllm-serve --tail 5
    """,
    "task.json": """
        {"entryPoint": ["trtllm-serve"],
         "command": ["a/b",
                     "--enable_xqa", "disable"]}
    """,
    "Makefile": """
        BUILD ?= trtllm-build  # the program
        FLAGS = --max_batch_size $(shell nproc) $(LATER)
        ifeq ($(FAST),1)
          FLAGS += --enable_xqa disable
        endif
        define serve
        \ttrtllm-serve a/b --enable_xqa disable
        endef
        .PHONY: trtllm-build
        engine: model
        \t@$(BUILD) --checkpoint_dir $< $(FLAGS)
        \t-for n in 1 2; do trtllm-build --max_batch_size $$n \\
        \t\t--enable_xqa disable; done
        \t$(serve)
        short: ; trtllm-build --enable_xqa disable
        LATER := --log_level info
    """,
    "serve.Dockerfile": """
        FROM base
        CMD ["a/b", "--enable_xqa", "disable"]
        ENTRYPOINT ["trtllm-serve"]
        FROM other
        CMD ["bash", "-c", "trtllm-serve a/b --enable_xqa disable"]
    """,
    "llm.service": """
        [Service]
        Environment="FLAGS=--enable_xqa disable"
        ExecStart=/opt/bin/trtllm-serve a/b \\
            $FLAGS
    """,
    "writes.sh": """
        cat <<'END' > job.sh
        trtllm-serve a/b --enable_xqa disable
        END
        kubectl apply -f - <<END
        command: [trtllm-serve, a/b, --enable_xqa, disable]
        END
    """,
    "launch.py": """
        import subprocess
        subprocess.run(["trtllm-serve", "model", "--enable_xqa", "disable"])
        print(["vllm", "trtllm-serve", "hf"], "trtllm-serve could not start")
    """,
    "notebook.ipynb": "\n" + json.dumps({"cells": CELLS}, indent=1),
}


@pytest.mark.parametrize("name", DEPLOYMENTS)
def test_breaks_where_the_flag_is_written(check, old, name):
    lines = textwrap.dedent(DEPLOYMENTS[name]).split("\n")
    expected = [(n, "--enable_xqa") for n, line in enumerate(lines) if "xqa" in line]
    assert check(DEPLOYMENTS[name], name).breaking == expected
    same = check(DEPLOYMENTS[name], name, sides=(old, old))
    assert (same.status, same["findings"]) == (0, [])


def test_python_in_a_workflow_is_read(check):
    steps = """
        - shell: python
          run: |
            import tensorrt_llm.hlapi
        - run: |
            python3 - <<END
            import tensorrt_llm.hlapi
            END
    """
    assert check(steps, "ci.yml").breaking == [(3, "hlapi"), (6, "hlapi")]


@pytest.mark.parametrize(
    "arguments",
    [
        "    {{- toYaml .Values.server.args | nindent 2 }}",
        "  {{- range .Values.server.args }}\n  - {{ . | quote }}\n  {{- end }}",
    ],
)
def test_a_charts_values_are_filled_in(preflight, old, new, arguments):
    files = {
        "templates/pod.yaml": "args:\n  - trtllm-serve\n  - {{ .Values.model }}\n" + arguments,
        "values.yaml": "model: a/b\nserver:\n  args:\n    - --enable_xqa\n    - disable",
    }
    result = preflight(old, new, releases.write(Path("chart"), files), "--json")
    assert [(f["file"], f["line"]) for f in result["findings"] if f["breaking"]] == [
        ("chart/values.yaml", 4)
    ]
