import pytest

from trtllm_gate.storage.suite import suite_root
from trtllm_gate.testkit.engines.recipe import load_recipe
from trtllm_gate.util.errors import InputError

GOOD = '# café\nmodel = "llama"\n[build.decoder]\nflags = ["--max_batch_size 8", "--x=\'a b\'"]\n'


def load(tmp_path, data):
    path = tmp_path / "my recipe.toml"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return load_recipe(path)


@pytest.mark.parametrize("path", sorted((suite_root() / "engines").glob("*.toml")), ids=str)
def test_the_suites_recipes_load(path):
    assert "--max_batch_size" in load_recipe(path).flags["decoder"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_flags_are_split_as_a_shell_would(tmp_path, encoding, newline):
    recipe = load(tmp_path, GOOD.replace("\n", newline).encode(encoding))
    assert recipe.flags == {"decoder": ("--max_batch_size", "8", "--x=a b")}
    assert (recipe.name, recipe.quantization) == ("my recipe", "")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("model =", "modle =", "unknown key 'modle'. Did you mean 'model'"),
        ('"llama"', '"lama"', "unknown model 'lama'. Did you mean 'llama'"),
        ('"llama"', '"whisper"', "missing key 'encoder'"),
        ('"llama"', '"llama"\nquantization = "fp8"', "not 'fp8'"),
        ("flags =", "flag =", r"\[build.decoder\]: unknown key 'flag'"),
        ('"--max_batch_size 8"', "8", "a flag is a string"),
        ("--max_batch_size 8", "--output_dir=x", "leave out --output_dir"),
        ("'a b'", "'a b", "cannot split"),
        ("[build.decoder]", "[build.decoder", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, old, new, message):
    with pytest.raises(InputError, match=f"my recipe.toml.*{message}"):
        load(tmp_path, GOOD.replace(old, new))
