"""Telling a secret in a text by where it stands: after a name, in a section, or in an address."""

import re

MASK = "***"

SECTION = r"env_overrides|(?:extra_|default_)?headers|env|environ(?:ment)?|env_vars"
"""The keys under which every value counts as a secret."""
NAME = (
    r"(?i:(?:hf|hub|auth|access|api|bearer|session|refresh|private|secret|license|ngc)[_-]?"
    r"(?:token|key)|password|passwd|passphrase|secret|credentials?|cookie)"
    r"|[A-Z]_(?:TOKEN|KEY)"
)
"""How the names of secrets end. `eos_token` and `cache_key` are none."""

_QUOTED = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"|\\"[^"\\\n]*\\\""""
VALUE = rf"""{_QUOTED}|['"]?[^\s'",;)}}\]]+"""
IS = r"""\\?['"]?[ \t]*[:=][ \t]*"""

# In each of these, the group `value` is the secret.
_FORMS = [
    re.compile(pattern)
    for pattern in (
        r"://(?P<value>[^/\s]+)(?=@)",
        r"(?i)[?&][\w-]{0,40}(?:token|key|secret|password|sig|signature|credential)="
        r"(?P<value>[^&\s'\"]+)",
        r"\bBearer (?P<value>[\w.~+/=-]{8,})",
        rf"(?i)authorization{IS}\\?['\"]?(?:(?:basic|bearer|token) )?(?P<value>[^\s'\"\\,;]+)",
        r"\b(?P<value>hf_[A-Za-z0-9]{20,}|(?:gh[pousr]_|github_pat_|glpat-|nvapi-|sk-)[\w-]{20,})",
        rf"(?:{NAME}|--token){IS}(?!None\b|null\b|[:=])(?P<value>{VALUE})",
        rf"--(?<![\w-]--)(?:[\w-]{{0,40}}?(?:{NAME})|token)"
        rf"""(?:['"], |[ \t]+)(?!--)(?P<value>{VALUE})""",
    )
]
# One of these is in each form. Looking for them first is many times faster than the patterns.
_SIGNS = (
    *("://", "token", "key", "secret", "pass", "sig=", "signature=", "credential", "cookie"),
    *("bearer ", "authorization", "hf_", "gh", "github_pat_", "glpat-", "nvapi-", "sk-"),
)
_BRACES = re.compile(rf"(?<!\w)(?:{SECTION}){IS}\{{(?:{_QUOTED}|[^}}\n])*")
_IN_BRACES = re.compile(rf"""(?<=[\w'"]): ?(?!\{{)(?P<value>{VALUE})""")
_INDENTED = re.compile(rf"^( *)(?:{SECTION}): *\n(?:\1[ \t]+.*\n?)+", re.MULTILINE)
_IN_INDENTED = re.compile(r"[:=][ \t]*(?P<value>\S.*)")


def masked(match: re.Match[str]) -> str:
    """The match, with a mask for its group `value`. Quotes around the value stay."""
    value, start = match["value"], match.start("value") - match.start()
    quote = next((mark for mark in ('\\"', '"', "'") if value.startswith(mark)), "")
    end = quote if value[1:].endswith(quote) else ""
    return f"{match[0][:start]}{quote}{MASK}{end}{match[0][start + len(value) :]}"


def mask_forms(text: str) -> str:
    lowered = text.lower()
    if "env" in text or "headers" in text:
        text = _BRACES.sub(lambda found: _IN_BRACES.sub(masked, found[0]), text)
        text = _INDENTED.sub(lambda found: _IN_INDENTED.sub(masked, found[0]), text)
    if any(sign in lowered for sign in _SIGNS):
        for form in _FORMS:
            text = form.sub(masked, text)
    return text
