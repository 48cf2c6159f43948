"""Texts to plant in a site's key groups: attacks, short pieces of them, and harmless slips."""

import random
import re
from collections.abc import Sequence

# What broken scripts, unfilled templates and people put where a value should be. `@` is a number,
# and `~` a word.
_SLIPS = (
    *("undefined", "null", "NaN", "None", "nil", "(null)", "<nil>", "Infinity", "N/A", "Array"),
    *("[object Object]", "[object Event]", "Invalid Date", "System.String[]", "[]", "{}"),
    *("{~}", "{{~}}", "{{ item.~ }}", "{0}", "$~", "$~", "$1", ":~", "<~>", "[~]", "%s", "%~%"),
    *("~", "~ ~", "~-~", "~ @", "@ ~", "~/~", "~ ~, @", "~. ~ @-b", "~/ ~ ~ @/@", "~, ~/~ @"),
    *("@.", "@,", "@)", "@).", "@]", "@/", "@ ", " @", "@?", "@!", "@:", "@;", "@...", "@>", "@*"),
    *("-@", "+@", "#@", "(@)", "[@]", "@,@", "@,@,@", "@, @", "@-@", "@..@", "@:@", "@|@", "@/@"),
    *("@.5", "@,50", "$@", "@%", "@px", "@ kg", "@ €", "@x@", "@e3", "@_b", "@ (copy)", "@ (2)"),
    *("@.html", "@/edit", "@/index.php", "@?ref=mail", "@?utm_medium=social", "@&amp", "@#top"),
    *("@https://example.com/page", "www.example.com", "2031-04-09", "9/4/2031 10:15", "@\n"),
    *("O'Neill", "it's here", "12 High St., flat 3/B", "Rua do Sol, s/n (centro)", "R&D", "C++"),
)  # fmt: skip
# How an attacker asks whether a value is parsed as code, before he sends any.
_QUESTIONS = ("@'", '@"', "@\\") * 3 + (
    "@'",
    '@"',
    "@')",
    '@")',
    "@'\"",
    "@`",
    "@\\'",
    "'",
    "@''",
    "@';",
    "@'--",
    "@'#",
)

_WORDS = ("id", "page", "n", "user", "itemId", "value", "de", "la", "north", "c", "Main", "all")

_TOKEN = re.compile(rb"\w+|\s+|.", re.DOTALL)
_SYNTAX = re.compile(rb"""['"`<;|$\\]|\w\(|[\w\s]=|/\*|\.\./""")
_WORD = re.compile(rb"[A-Za-z]{2}")
_LONGEST_PIECE = 7  # tokens


def slips(count: int, chance: random.Random) -> list[bytes]:
    """Return harmless values that are out of place."""
    return [_filled(chance.choice(_SLIPS), chance) for _ in range(count)]


def questions(count: int, chance: random.Random) -> list[bytes]:
    """Return numbers with a stray quote."""
    return [_filled(chance.choice(_QUESTIONS), chance) for _ in range(count)]


def pieces(attacks: Sequence[bytes], chance: random.Random) -> list[bytes]:
    """Return a few tokens of each attack, if they still hold a word and some syntax."""
    found = []
    for attack in attacks:
        tokens = _TOKEN.findall(attack)
        first = chance.randrange(len(tokens) + 1)
        piece = b"".join(tokens[first : first + chance.randint(2, _LONGEST_PIECE)])
        if _SYNTAX.search(piece) and _WORD.search(piece):
            found.append(_filled(chance.choice(("", "@")), chance) + piece)
    return found


def _filled(template: str, chance: random.Random) -> bytes:
    def drawn(mark: re.Match[str]) -> str:
        number = chance.randrange(10 ** chance.randint(1, 6))
        return str(number) if mark[0] == "@" else chance.choice(_WORDS)

    return re.sub("[@~]", drawn, template).encode()
