"""Finding the user's clips and engines, and judging outputs without an oracle."""

import json
import shutil

import numpy as np
import pytest
import soundfile

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.storage.suite import suite_root
from trtllm_gate.testkit.checks.repeats import assert_alike
from trtllm_gate.testkit.clients.reply import Output
from trtllm_gate.testkit.engines.limits import read_limits
from trtllm_gate.testkit.engines.prebuilt import built_by, find_engines
from trtllm_gate.testkit.engines.recipe import find_recipes
from trtllm_gate.testkit.models.clips import find_clips
from trtllm_gate.util.errors import InputError


def tone(pitch, seconds, rate):
    return 0.5 * np.sin(2 * np.pi * pitch * np.arange(seconds * rate) / rate)


def pitch_of(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * 16000 / len(samples)


@pytest.mark.parametrize(("name", "rate"), [("a.wav", 8000), ("a.FLAC", 48000), ("a.mp3", 44100)])
def test_a_long_stereo_file_becomes_mono_pieces_at_16_khz(tmp_path, name, rate):
    right = np.concatenate([tone(440, 30, rate), tone(880, 2, rate)])
    soundfile.write(tmp_path / name, np.stack([0 * right, right], axis=1), rate)
    (tmp_path / f"._{name}").write_text("a Mac's litter")
    (tmp_path / "a.txt").write_text("a transcript")

    first, second = find_clips(tmp_path)

    assert (first.name, second.name) == (name, f"{name}@30s")
    assert first.samples().shape == (480000,)
    assert [pitch_of(each.samples()) for each in (first, second)] == pytest.approx([440, 880], 0.01)


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.wav", "cannot be decoded"), ("a.m4a", "convert it"), ("a.txt", "holds no WAV")],
)
def test_a_folder_without_usable_sound_is_refused(tmp_path, name, message):
    (tmp_path / name).write_text("no sound")
    with pytest.raises(InputError, match=message):
        find_clips(tmp_path)


def write_engine(folder, version="1.0.0", model=(), **build):
    limits = {
        **{"max_batch_size": 8, "max_beam_width": 1, "max_draft_len": 0, "max_num_tokens": 512},
        **{"max_input_len": 1024, "max_seq_len": 2048, "max_encoder_input_len": 3000},
        "plugin_config": {
            "paged_kv_cache": True,
            "use_paged_context_fmha": False,
            "tokens_per_block": 32,
        },
    }
    config = {"vocab_size": 100, "dtype": "float16", **dict(model)}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "rank0.engine").touch()
    whole = {"version": version, "pretrained_config": config, "build_config": limits | build}
    (folder / "config.json").write_text(json.dumps(whole))


def test_each_version_gets_its_own_engine_under_one_name(tmp_path):
    write_engine(tmp_path / "1.0.0" / "chat")
    write_engine(tmp_path / "chat-v1.2.1", version="1.2.1")
    engines = find_engines(tmp_path)
    assert built_by("1.0.0", "chat", engines).decoder == tmp_path / "1.0.0" / "chat"
    assert built_by("1.2.1", "chat", engines).decoder == tmp_path / "chat-v1.2.1"
    with pytest.raises(InputError, match=r"built by 1\.0\.0 and 1\.2\.1, and this is 1\.1\.0"):
        built_by("1.1.0", "chat", engines)


def test_whisper_is_one_engine_with_the_limits_of_both_parts(tmp_path):
    encoder = {"architecture": "WhisperEncoder", "n_mels": 128}
    write_engine(tmp_path / "encoder", model=encoder, max_input_len=1501, max_batch_size=4)
    write_engine(tmp_path / "decoder", model={"architecture": "DecoderModel"})
    (engine,) = find_engines(tmp_path)
    limits = read_limits(engine.decoder, engine.encoder)
    assert engine.name == "engine"
    assert (limits.batch, limits.frames, limits.n_mels, limits.prompt) == (4, 1500, 128, 512)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": {"mapping": {"world_size": 2}}}, "needs 2 GPUs"),
        ({"model": {"architecture": "DecoderModel"}}, "two folders side by side"),
        ({"max_draft_len": 63}, "decodes speculatively"),
        ({"plugin_config": {"use_paged_context_fmha": False}}, "no paged KV cache"),
        ({"max_seq_len": None}, "lacks a limit"),
        ({"version": None}, "not written by trtllm-build"),
    ],
)
def test_an_engine_that_cannot_be_tested_is_refused(tmp_path, options, message):
    write_engine(tmp_path, **options)
    with pytest.raises(InputError, match=message):
        find_engines(tmp_path)


SAME = Output(0, [1, 2, 3], log_probs=[-1.0, -1.0, -1.0])
NEAR_TIE = Output(0, [1, 9, 9], log_probs=[-1.0, -1.01, -5.0])


def test_one_near_tie_is_no_dependence_on_neighbours():
    assert_alike([SAME] * 3, [SAME, NEAR_TIE, SAME])


@pytest.mark.parametrize(
    ("repeats", "message"),
    [
        ([SAME, SAME, Output(0, [1, 9, 9], log_probs=[-1.0, -2.0, -1.0])], "off by 1.000"),
        ([SAME, NEAR_TIE, NEAR_TIE], "2 of 3 outputs changed"),
        ([SAME, SAME, Output(0, [1, 2, 3])], "3 tokens have 0 log probabilities"),
    ],
)
def test_a_dependence_on_neighbours_is_found(repeats, message):
    with pytest.raises(CheckFailed, match=message):
        assert_alike([SAME] * 3, repeats)


def test_clips_and_recipes_are_found_in_linked_subfolders(tmp_path):
    (tmp_path / "given").mkdir()
    (tmp_path / "given/more").symlink_to(tmp_path)
    soundfile.write(tmp_path / "a.wav", tone(440, 1, 8000), 8000)
    shutil.copy(suite_root() / "engines/llama.toml", tmp_path)
    assert [clip.name for clip in find_clips(tmp_path / "given")] == ["more/a.wav"]
    assert [recipe.name for _, recipe in find_recipes(tmp_path / "given")] == ["llama"]
    shutil.copy(tmp_path / "llama.toml", tmp_path / "given")
    with pytest.raises(InputError, match="both get the name 'llama'"):
        find_recipes(tmp_path / "given")
