"""Each line that should break ends in `# breaks`."""

import textwrap

import pytest
from preflight import releases

HEAD = "import tensorrt_llm\nfrom tensorrt_llm import LLM, SamplingParams, runtime\n"
CASES = {
    "aliases": """
        import tensorrt_llm.bindings.executor as trtllm
        from tensorrt_llm.bindings import executor as e
        Request = e.Request
        trtllm.Request([1], max_tokens=1)
        Request([1],
                max_new_tokens=1)  # breaks
    """,
    "module": "import tensorrt_llm.hlapi  # breaks",
    "one finding for a lost import": """
        from tensorrt_llm.runtime import (Runner,
                                          Session)  # breaks
        Session().anything
    """,
    "name that is both a module and an object": """
        import tensorrt_llm.logger as logger
        from tensorrt_llm.logger import Logger
        logger.info("x")
    """,
    "star import": """
        from tensorrt_llm.llmapi.sampling import *
        from tensorrt_llm.runtime import *
        quantize(1)  # breaks
    """,
    "method": "with LLM('m') as llm:\n    llm.generate('a')\n    llm.save('b')  # breaks",
    "results": """
        for n, output in enumerate(LLM("m").generate(["a"])):
            output.outputs[0].text.strip()
            [c.length for c in output.outputs]  # breaks
    """,
    "stub results": """
        executor = tensorrt_llm.bindings.executor.Executor("encoder", "decoder", config=1)
        executor.await_responses()[0].result.decoding_iter  # breaks
    """,
    "attribute of self": """
        class Server:
            def stop(self):
                self.llm.save("x")  # breaks
            def __init__(self):
                self.llm = None
                self.llm = LLM("m")
    """,
    "annotation": "def f(llm: 'LLM | None', other: 'LLM'):\n    other.save('x')  # breaks",
    "own function": """
        def make(**options):
            return LLM("m", **options)
        def store(model):
            model.save("x")  # breaks
        store(make(quant_config=1))  # breaks
    """,
    "pytest fixture": """
        @pytest.fixture
        def llm():
            yield LLM("m")
        def test_save(llm):
            llm.save("x")  # breaks
    """,
    "subclass": """
        class Mine(LLM):
            def __init__(self):
                super().__init__("m", quant_config=1)  # breaks
                self.own = 1
            def go(self):
                self.generate(self.own)
                self.save("x")  # breaks
    """,
    "override": "class Mine(LLM):\n    def save(self): ...\nMine('m').save()",
    "keyword dict": """
        options = dict(max_tokens=1, beam_width=2)
        options.pop("beam_width")
        if flag:
            options["max_new_tokens"] = 3  # breaks
        SamplingParams(**options)
    """,
    "either class": """
        cls = runtime.Runner.from_dir if flag else LLM
        options = {}
        if flag:
            options.update(debug=True)  # breaks
        cls("x", **options)
    """,
    "keywords that go with their class": """
        from tensorrt_llm._tensorrt_engine import LLM as EngineLLM
        cls, options = (EngineLLM, {"quant_config": 1}) if engine else (LLM, {})
        llm = cls("m", **options)
        if engine:
            llm.save("x")
    """,
    "partial": "import functools\nfunctools.partial(SamplingParams, beam_width=2)  # breaks",
    "shadowed names": """
        def f(LLM):
            LLM("m").save("x")
        g = lambda SamplingParams: SamplingParams(beam_width=1)
        llm = LLM("m")
        llm = other()
        llm.save("x")
    """,
    "newly required": "runtime.quantize(1)  # breaks\nruntime.quantize(*arguments)",
    "position changes meaning": """
        runtime.Runner.from_dir("d")
        runtime.Runner.from_dir("d", rank=1)
        runtime.Runner.from_dir("d", 1)  # breaks
    """,
    "fields become keyword-only": "tensorrt_llm.BuildConfig(8)  # breaks",
    "constructor that only raises": "tensorrt_llm._torch.LLM('m')  # breaks",
    "assignment to a slot": "params = SamplingParams()\nparams.beam_width = 2  # breaks",
    "own attribute": "llm = LLM('m')\nllm.mine = 1\nprint(llm.mine)",
    "pydantic alias and method": "tensorrt_llm.llmapi.KvCacheConfig(token_limit=1).model_dump()",
    "import with a fallback": """
        try:
            from tensorrt_llm._tensorrt_engine import LLM
        except ImportError:
            from tensorrt_llm import LLM
        LLM("m", quant_config=1).save("x")
        LLM("m", mixed_sampler=1)  # breaks
    """,
    "fallback that is gone too": """
        try:
            from tensorrt_llm.runtime import Session
        except ImportError:
            from tensorrt_llm.hlapi import Session  # breaks
    """,
    "optional import": """
        try:
            from tensorrt_llm.runtime import Session
            FOUND = True
        except ImportError:
            Session, FOUND = None, False
        if FOUND:
            runtime.Session()
    """,
    "handler that gives up": """
        try:
            import tensorrt_llm.hlapi  # breaks
        except ImportError:
            raise SystemExit("install it")
    """,
    "handler for everything": """
        def main():
            import tensorrt_llm.hlapi  # breaks
            SamplingParams(beam_width=1)  # breaks
        try:
            main()
        except Exception:
            log()
    """,
    "hasattr": """
        options = {}
        if hasattr(runtime, "Session"):
            runtime.Session()
            options["beam_width"] = 2
        else:
            SamplingParams(max_new_tokens=1)  # breaks
        SamplingParams(**options)
        getattr(runtime, "Session", None)
        getattr(runtime, "Session")  # breaks
    """,
    "version check": """
        is_old = tensorrt_llm.__version__.startswith("0.")
        SamplingParams(**({"beam_width": 1} if is_old else {}))
        def f():
            if not is_old:
                return
            runtime.Session()
    """,
    "version check that only stops": """
        if tensorrt_llm.__version__ < "0.10":
            raise RuntimeError("too old")
        runtime.Session()  # breaks
    """,
    "type checking": "if typing.TYPE_CHECKING:\n    import tensorrt_llm.hlapi",
    "recursion": "def f(x):\n    return f(x.generate(1))\nf(LLM('m'))",
    "argument list": """
        command = ["trtllm-build", "--max_batch_size", str(size)]
        if fast:
            command += ["--gemm_plugin", "int32"]  # breaks
        command.extend([f"--checkpoint_dir={path}",
                        "--enable_xqa", "disable"])  # breaks
        subprocess.run(command)
    """,
    "module run by python": """
        base = [sys.executable, "-m", "tensorrt_llm.commands.build"]
        def build(*flags):
            run([*base, *flags])
        build("--enable_xqa=disable")  # breaks
    """,
    "command string": """
        command = (f"cd {path} && trtllm-build --checkpoint_dir {path} "
                   "--enable_xqa disable")  # breaks
        if fast:
            command += " --gemm_plugin int32"  # breaks
        os.system(command)
    """,
    "split and joined strings": """
        run(shlex.split("trtllm-build --enable_xqa %s" % mode))  # breaks
        run("trtllm-build --enable_xqa {}".format(mode).split())  # breaks
        run(" ".join(["trtllm-build",
                      "--enable_xqa disable"]), shell=True)  # breaks
    """,
    "messages and other programs": """
        '''Run trtllm-build --enable_xqa disable first.'''
        print("trtllm-build --enable_xqa disable")
        run(["other", "--enable_xqa", "disable"], "trtllm-build failed, see --enable_xqa")
    """,
}


@pytest.mark.parametrize("case", CASES)
def test_breaking_lines(check, case):
    source = HEAD + textwrap.dedent(CASES[case])
    expected = [n for n, line in enumerate(source.split("\n"), 1) if line.endswith("# breaks")]
    result = check(source)
    assert [line for line, _ in result.breaking] == expected
    assert result.status == bool(expected)


@pytest.mark.parametrize("side", ["old", "new"])
def test_nothing_breaks_from_a_release_to_itself(preflight, request, tmp_path, side):
    files = {f"{n}.py": HEAD + textwrap.dedent(case) for n, case in enumerate(CASES.values())}
    release = request.getfixturevalue(side)
    result = preflight(release, release, releases.write(tmp_path, files), "--json")
    assert (result.status, result.breaking, result["files"]) == (0, [], len(CASES))


@pytest.mark.parametrize(
    ("code", "suggestion"),
    [
        ("SamplingParams(max_new_tokens=1)", "max_tokens"),
        ("LLM('m', mixed_sampler=True)", "enable_mixed_sampler"),
        ("runtime.Session", "tensorrt_llm.runtime.session.Session"),
        ("run(['trtllm-build', '--fp8_fmha', 'x'])", "--use_fp8_fmha"),
        ("SamplingParams(beam_width=1)", None),
        ("run(['trtllm-build', '--enable_xqa', 'enable'])", None),
    ],
)
def test_likely_new_name(check, code, suggestion):
    (finding,) = [f for f in check(HEAD + code)["findings"] if f["breaking"]]
    assert finding["suggestion"] == suggestion
    assert finding["kind"] == ("renamed" if suggestion else "removed")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("LLM('m')", [("backend", "LLM()")]),
        ("Config()", [("default", "llmapi.KvCacheConfig(enable_block_reuse=)")]),
        ("Config(enable_block_reuse=False)", []),
        ("config = Config()\nconfig.enable_block_reuse = False", []),
        ("tensorrt_llm.BuildConfig(builder_opt=1)", [("ignored", "BuildConfig(builder_opt=)")]),
        (
            "runtime.Runner().generate([], top_k=1, min_length=1)",
            [("ignored", "runtime.Runner().generate(min_length=)")],
        ),
        ("SamplingParams(typo=1)", [("already-broken", "SamplingParams(typo=)")]),
    ],
)
def test_changes_that_do_not_block(check, code, expected):
    result = check(f"{HEAD}from tensorrt_llm.llmapi import KvCacheConfig as Config\n{code}")
    assert (result.status, result.other) == (0, expected)


@pytest.mark.parametrize(
    "code",
    [
        "SamplingParams(**load())",
        "runtime.Runner().generate([], unheard_of=1)",
        "runtime.Runner().generate([]).anything",
        "def f(llm: LLM): llm.of_a_subclass",
        "getattr(runtime, name)",
        "tensorrt_llm.bindings.internal.Thing()",
        "import elsewhere; elsewhere.serve(SamplingParams())",
        "run(['trtllm-build', '--max_batch_size', '1', *more])",
    ],
)
def test_what_cannot_be_checked_is_counted(check, code):
    result = check(HEAD + code)
    assert (result.status, result.breaking, set(result.unresolved)) == (0, [], {3})


def test_names_are_followed_across_the_users_files(preflight, old, new, tmp_path):
    files = {
        "app/main.py": "from .own import make\nfrom app import own\nmake().save(own.P(n=1))",
        "app/own.py": HEAD + "P = SamplingParams\ndef make(): return LLM(1)",
    }
    releases.write(tmp_path, files)
    result = preflight(old, new, "app", "--json")
    found = {(f["file"], f["line"], f["kind"]) for f in result["findings"]}
    assert found == {
        ("app/main.py", 3, "removed"),
        ("app/main.py", 3, "already-broken"),
        ("app/own.py", 4, "backend"),
    }


def test_a_file_that_cannot_be_parsed_is_not_a_pass(check):
    result = check("import tensorrt_llm\nprint 'old'")
    assert (result.status, [note["line"] for note in result["unread"]]) == (3, [2])
