"""Picking options out of a command line that is meant for pytest."""

from collections.abc import Collection, Iterator, Sequence

MODEL_OPTIONS = ("--whisper-model", "--llm-model")
OWN_OPTIONS = (*MODEL_OPTIONS, "--audio", "--recipes", "--engine-dir", "--llm-options", "--policy")
DEADLINE_OPTIONS = ("--test-timeout", "--startup-timeout", "--build-timeout", "--timeout")


def options_among(words: Sequence[str], names: Collection[str]) -> Iterator[str]:
    """Each of these options as one word, `--name=value`, whichever way it was written."""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word in names:
            yield f"{word}={following}"
        elif word.partition("=")[0] in names:
            yield word


def with_joined_values(words: Sequence[str], paths: Collection[str]) -> list[str]:
    """The command line with `--name=value` for each `--name value`. `paths` select the tests."""
    joined: list[str] = []
    for word in words:
        waits = joined and joined[-1].startswith("--") and "=" not in joined[-1]
        if waits and word not in paths and not word.startswith(("-", "@")):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined
