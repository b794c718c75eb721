"""Each line that should break holds `xqa`, a flag that only the old release has."""

import textwrap

import pytest
from preflight import releases

BREAKING = {
    "continuations.sh": """
        trtllm-build --checkpoint_dir "my models/a" \\
            --enable_xqa disable \\
            --max_batch_size ${SIZE} 2>&1 | tee log
    """,
    "variables.sh": """
        export COMMON="--max_batch_size 8
            --enable_xqa disable"
        BUILD=${BUILD:-/usr/local/bin/trtllm-build}
        FLAGS="$COMMON --log_level info"
        CUDA_VISIBLE_DEVICES=0 $BUILD $FLAGS
    """,
    "arrays.sh": """
        flags=(--max_batch_size 8  # a comment
            --enable_xqa disable)
        [ -n "$FAST" ] && flags+=(--enable_xqa=enable)
        mpirun -n 1 trtllm-build "${flags[@]}"
    """,
    "branches.sh": """
        if [ "$MODEL_VERSION" = fast ]; then
            EXTRA="--enable_xqa enable"
        else
            EXTRA=""
        fi
        for part in encoder decoder; do trtllm-build --checkpoint_dir $part $EXTRA; done
    """,
    "functions.sh": """
        build() { trtllm-build --checkpoint_dir "$1" "$@"; }
        unused() { trtllm-build --enable_xqa disable; }
        build a --enable_xqa disable
    """,
    "nested.sh": """
        docker run --rm image bash -c "cd /app && \\
            trtllm-build --max_batch_size $N \\
            --enable_xqa disable"
        CMD="trtllm-build --enable_xqa disable"
        eval "$CMD"
        out=$(python3 -m tensorrt_llm.commands.build >log --enable_xqa disable)
    """,
    "heredoc.sh": """
        ssh host bash <<END
        trtllm-build --max_batch_size 8 \\
            --enable_xqa disable
        END
    """,
    "Dockerfile": """
        FROM base
        ARG MODE=disable
        ENV A="--enable_xqa $MODE" B=1
        ENV OLD_STYLE --enable_xqa disable
        RUN --mount=type=cache,target=/c true && \\
            # a comment, which Docker drops

            trtllm-build $A $OLD_STYLE \\
                --enable_xqa disable
        RUN <<END
        trtllm-build --enable_xqa disable
        END
        CMD ["trtllm-build", \\
             "--enable_xqa", "disable"]
    """,
    "README.md": """
        It's built like this:
        ```bash
        SIZE=8
        ```
        ```console
        $ trtllm-build --checkpoint_dir <your model> --max_batch_size $SIZE \\
              --enable_xqa disable
        ```
    """,
    "recipe.toml": """
        model = "whisper"
        [build.encoder]
        flags = [
            "--max_batch_size 8",
            "--enable_xqa disable",
        ]
        [build.decoder]
        flags = ["--max_batch_size 8", "--enable_xqa 'disable'"]
    """,
}


@pytest.mark.parametrize("name", BREAKING)
def test_breaks_where_the_flag_is_written(check, old, name):
    lines = textwrap.dedent(BREAKING[name]).split("\n")
    expected = [(n, "--enable_xqa") for n, line in enumerate(lines) if "xqa" in line]
    assert check(BREAKING[name], name).breaking == expected
    same = check(BREAKING[name], name, sides=(old, old))
    assert (same.status, same["findings"], same.unresolved) == (0, [], [])


@pytest.mark.parametrize(
    "script",
    [
        "# trtllm-build --enable_xqa disable",
        "echo trtllm-build --enable_xqa disable",
        "trtllm-build --tokens_per_block 8 # --enable_xqa disable",
        "trtllm-build --tokens_per_block 8; other --enable_xqa disable",
        'F="--enable_xqa disable"; F=""; trtllm-build --tokens_per_block 8 $F',
        "trtllm-build --tokens_per 8 --max_decoder_seq_len -1 --lora_dir a b c",
        "trtllm-build --help",
        'echo "Step: trtllm-build --enable_xqa: [failed" >&2',
        "command -v trtllm-build",
    ],
)
def test_clean(check, script):
    result = check(script, "a.sh")
    assert (result["findings"], result.unresolved) == ([], [])
    assert result.status == (0 if script.startswith(("trtllm-build", "F=")) else 3)  # 3: no use


@pytest.mark.parametrize(
    ("arguments", "name", "said"),
    [
        ("--gemm_plugin int32", "--gemm_plugin int32", "not among the choices: float16, disable"),
        ("--visualize --log_level info", "--visualize", "needs a value"),
        ("--max_batch 8", "--max_batch", "ambiguous"),
    ],
)
def test_other_ways_to_break(check, arguments, name, said):
    (finding,) = check(f"trtllm-build --tokens_per_block 8 {arguments}", "a.sh")["findings"]
    assert (finding["name"], finding["breaking"]) == (name, True)
    assert said in finding["message"]


def test_a_default_that_the_command_relies_on(check):
    result = check("trtllm-build --max_batch_size 8", "a.sh")
    assert (result.status, result.other) == (0, [("default", "--tokens_per_block")])
    assert result["findings"][0]["message"] == "the default changes from 64 to 32"


def test_a_flag_behind_a_version_check_does_not_block(check):
    script = """
        if trtllm-build --help | grep -q xqa; then X="--enable_xqa disable"; fi
        trtllm-build --tokens_per_block 8 $X
    """
    result = check(script, "a.sh")
    assert (result.status, result.other) == (0, [("removed", "--enable_xqa")])


@pytest.mark.parametrize(
    "script",
    [
        "trtllm-build --max_batch_size 8 $FROM_OUTSIDE",
        'trtllm-build "$@"',
        "trtllm-build --$NAME 1",
        "trtllm-build --gemm_plugin $(dtype)",
        "alias build=trtllm-build",
        'trtllm-serve "$@"',
    ],
)
def test_what_cannot_be_checked_is_counted(check, script):
    result = check(script, "a.sh")
    assert (result.breaking, result.unresolved) == ([], [1])


def test_a_release_without_the_command(check, old, tmp_path):
    bare = releases.write(tmp_path / "bare", {"tensorrt_llm/__init__.py": ""})
    result = check("trtllm-build --max_batch_size 8", "a.sh", sides=(old, bare))
    assert result.breaking == [(1, "trtllm-build")]


def test_flags_that_could_not_be_read_are_not_called_removed(check, old, tmp_path):
    package = {**releases.NEW, "plugin.py": "from elsewhere import add_plugin_argument"}
    odd = releases.write(tmp_path / "odd", releases.distribution(package, "1.0.0"))
    result = check("trtllm-build --moe_plugin auto", "a.sh", sides=(old, odd))
    assert (result.breaking, result.status) == ([], 3)


@pytest.mark.parametrize(
    ("recipe", "said"),
    [
        ("flags = [8]", "must be a string"),
        ('flags = ["\'"]', "cannot split"),
        ("flags = [", "TOML"),
    ],
)
def test_a_bad_recipe_is_refused_by_name(check, recipe, said):
    result = check(recipe, "bad.toml")
    assert result.status == 2
    assert "bad.toml" in result.err
    assert said in result.err
