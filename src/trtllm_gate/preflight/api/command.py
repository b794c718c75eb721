"""A program of the release, as the readers of argparse and of click describe it."""

from dataclasses import dataclass, field

from trtllm_gate.preflight.api.model import Flag

SHARED_OPTIONS = {"nargs", "default", "required"}  # of argparse and click
_SWITCHES = {"store_true": False, "store_false": True, "store_const": None, "count": None}


@dataclass
class Command:
    """`flags` has an entry for each spelling. It is `complete` unless some could not be read."""

    flags: dict[str, Flag] = field(default_factory=dict)
    complete: bool = True
    abbreviations: bool = True
    positionals: int = 0
    subcommands: dict[str, "Command"] = field(default_factory=dict)
    default: "Command | None" = None  # the subcommand that runs if none is named
    own_options: frozenset[str] = frozenset()  # keys of its YAML that it does not pass on to `LLM`

    def add(self, flag: Flag) -> None:
        self.flags.update(dict.fromkeys(flag.names, flag))

    @property
    def is_unread(self) -> bool:
        """Whether nothing at all is known of what it takes."""
        known = self.subcommands or set(self.flags) - {"--help", "-h"}
        return not (self.complete or known)


def make_flag(names: tuple[str, ...], options: dict[str, object]) -> Flag:
    """`options` are the keywords of argparse's `add_argument`."""
    action = str(options.get("action"))
    nargs, choices = options.get("nargs"), options.get("choices")
    return Flag(
        names,
        nargs=0 if action in _SWITCHES else nargs if isinstance(nargs, int | str) else 1,
        choices=tuple(map(str, choices)) if isinstance(choices, list | tuple | dict) else None,
        default=options.get("default", _SWITCHES.get(action)),
        required=options.get("required") is True,
    )
