import json
import shlex

import pytest

from trtllm_gate.services.command import Flag, parse_command
from trtllm_gate.util.errors import InputError

FLAGS = (Flag("tp_size", "2"), Flag("trust_remote_code"), Flag("config", "a b.yaml"))
PLAIN = "trtllm-serve org/model --tp_size 2 --trust_remote_code --config 'a b.yaml'"
AS_PASTED = {
    "plain": PLAIN,
    "continued": PLAIN.replace(" --", " \\\n    --"),
    "crlf-and-spaces": PLAIN.replace(" --", " \\ \r\n  --") + "\r\n",
    "folded-yaml": PLAIN.replace(" --", "\n  --"),
    "equals": 'trtllm-serve org/model --tp_size=2 --trust_remote_code --config="a b.yaml"',
    "escaped": r"trtllm-serve org/model --tp_size 2 --trust_remote_code --config a\ b.yaml",
    "late-model": "trtllm-serve --tp_size 2 --trust_remote_code org/model --config 'a b.yaml'",
    "subcommand": PLAIN.replace("org/", "serve org/"),
    "module": PLAIN.replace("trtllm-serve", "python3 -m tensorrt_llm.commands.serve"),
    "script": f"#!/bin/sh\nset -e  # it's strict\ncd /app && exec /usr/bin/{PLAIN} # the chat\n",
    "logged": f"nohup {PLAIN} > server.log 2>&1 &",
    "piped": f"{PLAIN} 2>&1 | tee trtllm-serve",
    "mpirun": f"mpirun -n 2 --allow-run-as-root trtllm-llmapi-launch {PLAIN}",
    "docker": f'docker run --name trtllm-serve -v "$PWD":/app image bash -lc "{PLAIN}"',
    "joined": PLAIN.replace(" --", " \\ --") + " \\",
    "prompt": f"$ {PLAIN} < /dev/null",
    "dockerfile": f"CMD {json.dumps(shlex.split(PLAIN))}",
    "words": [
        "trtllm-serve",
        "org/model",
        "--tp_size=2",
        "--trust_remote_code",
        "--config=a b.yaml",
    ],
}


@pytest.mark.parametrize("form", AS_PASTED)
def test_a_command_as_it_is_pasted(form):
    command = parse_command(AS_PASTED[form])
    assert (command.model, command.flags) == ("org/model", FLAGS)


def test_variables_and_the_launcher():
    command = parse_command(f"export A=1\nB='x y' HF_TOKEN=$HF_TOKEN mpirun -x C=3 {PLAIN}")
    assert command.variables == (("A", "1"), ("B", "x y"), ("C", "3"))
    assert (command.launcher, parse_command(f"env A=1 {PLAIN}").launcher) == ("mpirun", "")


def test_a_variables_value_is_never_taken_for_the_launcher():
    command = parse_command(f"https_proxy=http://me:word@proxy x=/y docker run --env=A=1 i {PLAIN}")
    assert command.variables == (("https_proxy", "http://me:word@proxy"), ("A", "1"))
    assert command.launcher == "docker"


def test_what_a_shell_leaves_alone_or_the_gate_replaces():
    command = parse_command("""trtllm-serve m --port ${PORT:-80} --x '{"a": "$b"}' --y -1""")
    assert command.flags[1:] == (Flag("x", '{"a": "$b"}'), Flag("y", "-1"))


BAD = {
    "trtllm-serve $MODEL": "only a shell knows the model",
    'trtllm-serve m --tp_size "$(nvidia-smi -L | wc -l)"': "only a shell knows --tp_size",
    "trtllm-serve m --tp_size `nproc`": "only a shell knows --tp_size",
    "TLLM_X=$X trtllm-serve m": "only a shell knows the value of TLLM_X",
    "trtllm-serve m; touch x": "also runs 'touch'",
    "trtllm-serve m & trtllm-serve n": "once, and does so 2 times",
    "cat > a.yaml <<EOF\nb: 1\nEOF\ntrtllm-serve m": "save that file beside the policy",
    "docker run --entrypoint trtllm-serve image m": "begin with `trtllm-serve MODEL`",
    "vllm serve m": "once, and does so 0 times",
    "": "once, and does so 0 times",
    "trtllm-serve 'm": "quote is never closed",
    "trtllm-serve m \u2013tp_size 2": "long dash",
    "trtllm-serve m -tp_size 2": "-tp_size needs two dashes",
    "trtllm-serve --port 80": "one model, and 0 words",
    "trtllm-serve disaggregated -c a.yaml": "cannot be gated",
}


@pytest.mark.parametrize("pasted", BAD)
def test_what_cannot_be_known_is_an_error(pasted):
    with pytest.raises(InputError, match=BAD[pasted]):
        parse_command(pasted)
