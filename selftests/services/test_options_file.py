import pytest

from trtllm_gate.services.reader import deployment_of_options
from trtllm_gate.util.errors import InputError


def read(tmp_path, text):
    (tmp_path / "options.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return deployment_of_options(tmp_path / "options.yaml")


def test_the_values_and_the_gpus_that_they_need(tmp_path):
    text = "<<: {tensor_parallel_size: 2}\npipeline_parallel_size: 3\ncuda_graph_config: null\n"
    options = read(tmp_path, text + "kv_cache_config:\n  dtype: fp8\n")
    assert options.options["kv_cache_config"] == {"dtype": "fp8"}
    assert (options.gpus, read(tmp_path, "{}").gpus) == (6, 1)


def test_the_digest_follows_the_values_alone(tmp_path):
    first = read(tmp_path, "a: 1\nb: {c: 2}").digest
    assert read(tmp_path, "# ours\nb:\n  c: 2\na: 1\n").digest == first
    assert read(tmp_path, "a: 1\nb: {c: 3}").digest != first


BAD = {
    "syntax": ("a: 1\nb: c: d\n", "line 2: mapping values are not allowed"),
    "tab": ("a:\n\tb: 1\n", "line 2: .*cannot start any token"),
    "empty": ("# nothing\n", "line 1: expected options"),
    "list": ("\n- a\n", "line 2: expected options"),
    "twice": ("a:\n  b: 1\n  b: 2\n", "line 3: 'b' is given twice"),
    "number-as-key": ("a: 1\n2: b\n", "line 2: '2' is not the name"),
    "list-as-key": ("a: 1\n[b]: 2\n", "line 2: a key must be"),
    "size": ("a: 1\ntensor_parallel_size: two\n", "line 2: tensor_parallel_size must be"),
    "section": ("a: 1\nkv_cache_config: fp8\n", "line 2: kv_cache_config must hold"),
    "python": ("a: 1\nb: !!python/name:os.getcwd ''\n", "line 2: could not determine"),
    "date": ("a: 1\nb: 2025-13-01\n", "line 2: this is no timestamp"),
    "documents": ("a: 1\n---\nb: 2\n", "line 2: expected a single document"),
    "control": ("a: 1\nb: \x00\n", "line 2: special characters"),
    "bytes": (b"a: 1\nb: \xff\n", "line 2: this is not UTF-8"),
    "itself": ("a: &a [*a]\n", "line 1: the file stands for more than"),
    "deep": ("a: " + "[" * 600, "nested too deeply"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_file_is_refused_with_its_line(tmp_path, case):
    text, complaint = BAD[case]
    with pytest.raises(InputError, match=rf"options\.yaml.*{complaint}"):
        read(tmp_path, text)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        deployment_of_options(tmp_path / "options.yaml")
