"""`trtllm-gate cache [list]` and `trtllm-gate cache prune [--days N]`"""

import argparse
import time

from trtllm_gate.storage.cache import cache_root
from trtllm_gate.storage.prune import Item, keyed, runs
from trtllm_gate.util.errors import ExitStatus, InputError

_DAY = 24 * 3600
_DAYS = 30
_KEYED = ("environments", "engines", "sources")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "prune"), default="list")
    text = f"only what has been unused this long (default: all for list, {_DAYS} for prune)"
    parser.add_argument("--days", type=_days, metavar="N", help=text)


def run(args: argparse.Namespace) -> ExitStatus:
    cache, pruning = cache_root().absolute(), args.action == "prune"
    days = args.days if args.days is not None else _DAYS if pruning else 0
    items = [item for kind in _KEYED for item in keyed(cache / kind)] + list(runs(cache))
    old = [item for item in items if not days or time.time() - item.used >= days * _DAY]
    try:
        total = sum(_handle(item, pruning) for item in old)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error
    print(f"{_megabytes(total)} {'removed from' if pruning else 'in'} {cache}")
    if younger := len(items) - len(old):
        print(f"{younger} more were used in the last {days} day(s); `--days 0` takes them too")
    return ExitStatus.PASS


def _handle(item: Item, pruning: bool) -> int:
    """Print its line, and give the bytes that count towards the total."""
    size, age = item.size(), max(0.0, time.time() - item.used) / _DAY
    busy = not item.remove() if pruning else item.in_use()
    state = "in use" if busy else "removed" if pruning else f"{age:.0f} days idle"
    print(f"{item.kind:12}{item.path.name:33}{_megabytes(size):>12}  {state:14}{item.label}")
    return 0 if busy and pruning else size


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def _days(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of days")
    return int(text)
