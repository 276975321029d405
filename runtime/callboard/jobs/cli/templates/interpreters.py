"""Which of a command's words the best-known programs read as code, whatever their quotes were."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from callboard.jobs.commands.syntax import unquoted

_SHELL = re.compile(r"(ba|da|a|z|k|mk)?sh")
_LANGUAGE = re.compile(
    r"python[\d.]*|perl|ruby|node|php|lua|Rscript|psql|mysql|fish|t?csh|su|runuser|flock|script|"
    r"\$\{?(SHELL|BASH|0)\}?"
)
_CODE_FOLLOWS = re.compile(r"-[A-Za-z]*[ceE]|--(eval|command|expression)")
_CODE_IS_ATTACHED = re.compile(r"-[ceE].|--(eval|command|expression)=")
_PROGRAM_COMES_FIRST = re.compile(r"[gmn]?awk|g?sed")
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


def nested_script(words: list[Word]) -> Word | None:
    """What follows `sh -c`, behind whichever program starts that shell."""
    for at, word in enumerate(words):
        if _SHELL.fullmatch(word.program):
            options, operands = _split(words[at + 1 :], _HAS_A_VALUE)
            if operands and any(re.fullmatch(r"-\w*c\w*", each) for each in options):
                return operands[0]
    return None


def code_among(words: list[Word], *, conditional: bool) -> Iterator[tuple[Word, str]]:
    """Each with the reason. `conditional` says that these words may be part of a `[[`."""
    for at, word in enumerate(words):
        if conditional and word.text in _COMPARES_NUMBERS:
            yield from ((each, ARITHMETIC) for each in words[max(0, at - 1) : at + 2])
    for name, rest in _programs(words):
        code = list[Word]()
        if name in _READS_ALL_AGAIN:
            code = rest
        elif _LANGUAGE.fullmatch(name) or _PROGRAM_COMES_FIRST.fullmatch(name):
            pairs = pairwise(rest)
            code = [word for option, word in pairs if _CODE_FOLLOWS.fullmatch(option.value)]
            code += [word for word in rest if _CODE_IS_ATTACHED.match(word.value)]
            if not code and _PROGRAM_COMES_FIRST.fullmatch(name):
                code = _split(rest, re.compile("-[vF]"))[1][:1]
        yield from ((word, f"in text that {name} reads as code. {_PASS_IT}") for word in code)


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
    return bool(_SHELL.fullmatch(name) or _LANGUAGE.fullmatch(name))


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
