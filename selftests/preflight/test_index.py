import base64

import pytest
from preflight import releases
from preflight.index_server import PACKAGES, Index, wheel_name

from trtllm_gate.util import pip_settings

SOURCE = "from tensorrt_llm import SamplingParams, runtime\nSamplingParams(beam_width=1)"
VERSIONS = ("0.15.0", "1.0")
PINS = [{"name": "torch", "baseline": "<=2.5.1", "candidate": ">=2.7.1"}]
BALLAST = bytes(4 << 20)


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for version, package in PACKAGES.items():
        files = {**releases.distribution(package, version), "tensorrt_llm/libs/a.so": BALLAST}
        releases.write_wheel(folder / wheel_name(version), files)
    return folder


@pytest.fixture
def index(wheels, monkeypatch):
    monkeypatch.setattr(pip_settings, "_configured", dict)  # starting pip is slow
    with Index(wheels) as server:
        monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
        monkeypatch.delenv("PIP_NO_INDEX")
        yield server


def assert_pins_only(result, said):
    assert (result.status, result["api_compared"], result["pins"]) == (3, False, PINS)
    assert result["findings"] == []
    assert said in result["not_compared"]
    assert "hunter2" not in result.out + result.err


def test_versions_are_read_in_small_ranges(check, index):
    assert check(SOURCE, sides=VERSIONS) == check(SOURCE)
    assert 0 < index.wheel_bytes < 0.05 * 2 * len(BALLAST)


def test_no_range_support(check, index):
    index.ranges = False
    assert_pins_only(check(SOURCE, sides=VERSIONS), "does not support range requests")


def test_a_refused_wheel(check, index, preflight):
    index.wheel_status = 403
    assert_pins_only(check(SOURCE, sides=VERSIONS), "HTTP status 403")
    text = preflight(*VERSIONS, "app.py").out
    assert "torch: <=2.5.1 -> >=2.7.1" in text
    assert "the API was not compared" in text


@pytest.mark.parametrize("first_cut", [1, 2, 5])
def test_a_connection_that_stays_cut(check, index, first_cut):
    index.cut = lambda number: number >= first_cut
    assert_pins_only(check(SOURCE, sides=VERSIONS), "was cut")


def test_a_connection_that_is_cut_once_is_tried_again(check, index):
    index.cut = lambda number: number == 5
    assert check(SOURCE, sides=VERSIONS) == check(SOURCE)


def test_credentials_are_used_and_never_shown(check, index, monkeypatch, caplog):
    index.authorization = "Basic " + base64.b64encode(b"me:hunter2").decode()
    monkeypatch.setenv("PIP_INDEX_URL", index.url.replace("//", "//me:hunter2@") + "/simple")
    assert check(SOURCE, sides=VERSIONS) == check(SOURCE)
    index.authorization = "another"
    refused = check(SOURCE, sides=VERSIONS)
    assert refused.status == 3
    assert "hunter2" not in refused.out + refused.err + caplog.text


def test_an_index_that_is_down(check, index):
    index.shutdown()
    index.server_close()
    result = check(SOURCE, sides=VERSIONS)
    assert (result.status, result["pins"]) == (3, None)


def test_a_version_that_does_not_exist(check, index):
    result = check(SOURCE, sides=("0.15.0", "9.9"))
    assert (result.status, "the newest are 0.15.0, 1.0.0" in result.err) == (2, True)


def test_pips_configuration_file_is_followed(check, old, wheels, tmp_path, monkeypatch):
    pytest.importorskip("pip")
    (tmp_path / "pip.conf").write_text(f"[install]\nfind-links = {wheels}\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    assert check(SOURCE, sides=(old, "1.0.0")) == check(SOURCE)
