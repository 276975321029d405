"""Which of a command's words the best-known programs read as code, whatever their quotes were."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from callboard.jobs.commands.syntax import unquoted

_SHELL = re.compile(r"(ba|da|a|z|k|mk)?sh")
_CODE_OPTIONS = {
    r"python[\d.]*|psql|fish|t?csh|su|runuser|flock|script|\$\{?(SHELL|BASH|0)\}?": "c",
    "ruby|lua|Rscript|mysql": "e",
    "perl": "eE",
    "node": "ep",
    "php": "r",
}
"""For each language, the letters of the options that give it code."""
_LONG_CODE_OPTIONS = "--(eval|print|command|execute|expression|split-string)"
_SCRIPT_FILE = re.compile(r"[\w./-]+\.(py|pl|rb|[cm]?js|php|lua|R)")
_LOADS_A_FILE = re.compile(r"-r|--.*")
_AWK = re.compile(r"[gmn]?awk")
_AWK_HAS_A_VALUE = re.compile(r"-[vF]")
_SED_HAS_A_VALUE = re.compile(r"-l")
_READS_ALL_AGAIN = (
    "eval",
    "trap",
    "alias",
    "let",
    "declare",
    "typeset",
    "ssh",
    "watch",
    "parallel",
)
_NAMES_VARIABLES = ("read", "unset", "export", "local", "readonly", "mapfile", "readarray")
"""Bash evaluates a subscript in a variable's name, as it does after the `-v` of `printf`."""
_ASSIGNMENT = re.compile(r"\w+\+?=")
_RUNS_ANOTHER = (
    *("sudo", "doas", "env", "timeout", "nice", "ionice", "nohup", "setsid", "stdbuf", "time"),
    *("exec", "command", "builtin", "xargs", "find", "docker", "podman", "kubectl", "uv"),
)
_NOT_YET_THE_PROGRAM = re.compile(r"\w+\+?=.*|if|then|elif|else|while|until|do|[!{]", re.S)
_COMPARES_NUMBERS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge", "-v")
_HAS_A_VALUE = re.compile(r"[-+]\w*[oO]|--(rcfile|init-file)")
_SSH_HAS_A_VALUE = re.compile(r"-\w*[BbcDEeFIiJLlmOoPpQRSWw]")
ARITHMETIC = "in arithmetic, where the shell evaluates it."
_PASS_IT = "Pass the name as an argument or a variable that the code reads."


@dataclass(frozen=True)
class Word:
    at: int
    text: str

    @property
    def end(self) -> int:
        return self.at + len(self.text)

    @property
    def value(self) -> str:
        return unquoted(self.text)

    @property
    def program(self) -> str:
        return self.value.rpartition("/")[2]


def nested_scripts(words: list[Word]) -> Iterator[Word]:
    """What follows `sh -c`, behind whichever program starts that shell."""
    in_arguments = False
    for at, word in enumerate(words):
        if word.value in (";", "+"):  # `find` may have another `-exec`.
            in_arguments = False
        elif not in_arguments and _SHELL.fullmatch(word.program):
            options, operands = _split(words[at + 1 :], _HAS_A_VALUE)
            if operands and any(re.fullmatch(r"-\w*c\w*", each) for each in options):
                in_arguments = True
                yield operands[0]


def code_among(words: list[Word], *, conditional: bool) -> Iterator[tuple[Word, str]]:
    """Each with the reason. `conditional` says that these words may be part of a `[[`."""
    for at, word in enumerate(words):
        if conditional and word.text in _COMPARES_NUMBERS:
            yield from ((each, ARITHMETIC) for each in words[max(0, at - 1) : at + 2])
    for name, code in _code_of_programs(words):
        yield from ((word, f"in text that {name} reads as code. {_PASS_IT}") for word in code)


def _code_of_programs(words: list[Word]) -> Iterator[tuple[str, list[Word]]]:
    for at, word in enumerate(words):  # Behind whichever program starts it, as `poetry run` does.
        if letters := _code_options(word.program):
            yield word.program, _given_as_options(_before_a_script(words[at:]), letters)
    for name, rest in _programs(words):
        if name in _READS_ALL_AGAIN:
            yield name, rest
        elif name in _NAMES_VARIABLES:
            yield name, [word for word in rest if not _ASSIGNMENT.match(word.value)]
        elif name in ("printf", "test", "["):
            yield name, [word for before, word in pairwise(rest) if before.value == "-v"]
        elif name == "env":
            yield name, _given_as_options(rest, "S")
        elif name in ("sqlite3", "duckdb"):
            yield name, [word for word in rest if not word.value.startswith("-")][1:]
        elif _AWK.fullmatch(name):
            yield name, _split(rest, _AWK_HAS_A_VALUE)[1][:1]
        elif name in ("sed", "gsed"):
            operands = [word for word in _split(rest, _SED_HAS_A_VALUE)[1] if word.value]
            yield name, _given_as_options(rest, "e") or operands[:1]  # BSD's has `-i ''`.


def _code_options(name: str) -> str:
    found = (letters for names, letters in _CODE_OPTIONS.items() if re.fullmatch(names, name))
    return next(found, "")


def _before_a_script(words: list[Word]) -> list[Word]:
    """The options after it are the script's own, as in `python train.py -c FILE`."""
    for at, (before, word) in enumerate(pairwise(words), 1):
        if _SCRIPT_FILE.fullmatch(word.value) and not _LOADS_A_FILE.fullmatch(before.value):
            return words[:at]
    return words


def _given_as_options(words: list[Word], letters: str) -> list[Word]:
    option = rf"-\w*[{letters}]|{_LONG_CODE_OPTIONS}"
    following = [word for before, word in pairwise(words) if re.fullmatch(option, before.value)]
    return following + [word for word in words if re.match(rf"({option}).", word.value, re.S)]


def reads_code_from_stdin(words: list[Word]) -> str | None:
    """The reason, if it does, as `sh` does when it is given no script."""
    for name, rest in _programs(words):
        if name == "ssh":
            remote = _split(rest, _SSH_HAS_A_VALUE)[1][1:]
            names = [each for word in remote for each in re.findall(r"\w+", word.value)]
            reads = not names or any(_is_interpreter(each) for each in names)
        else:
            options, operands = _split(rest, _HAS_A_VALUE)
            has_script = operands and not operands[0].text.startswith(("<(", "/dev/"))
            is_told_to = not {"-", "-s"}.isdisjoint(options)
            sources = name in ("source", ".") and len(rest) == len(words) - 1
            reads = (sources or _is_interpreter(name)) and (is_told_to or not has_script)
        if reads:
            return f"in text that {name} may read as code. {_PASS_IT}"
    return None


def _is_interpreter(name: str) -> bool:
    return bool(_SHELL.fullmatch(name) or _code_options(name))


def _programs(words: list[Word]) -> Iterator[tuple[str, list[Word]]]:
    """The one that is run, with its arguments. After one such as `sudo`, any word may be it."""
    is_wrapped = False
    for at, word in enumerate(words):
        if not _NOT_YET_THE_PROGRAM.fullmatch(word.text):
            yield word.program, words[at + 1 :]
            if not (is_wrapped := is_wrapped or word.program in _RUNS_ANOTHER):
                return


def _split(words: list[Word], has_a_value: re.Pattern[str]) -> tuple[list[str], list[Word]]:
    """The leading options, and the words after them."""
    options, at = list[str](), 0
    while at < len(words) and (option := words[at].value).startswith(("-", "+")):
        options.append(option)
        at += 2 if has_a_value.fullmatch(option) else 1
    return options, words[at:]
