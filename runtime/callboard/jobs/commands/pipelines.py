"""Makes a bash pipeline fail when a stage does, unless that stage only met a closed pipe.

`pipefail` alone fails `yes | head -1`, and by the time a trap could see why, `&&` and `if` have
gone the wrong way. So each stage that feeds a pipe is put in a subshell that turns death by
SIGPIPE into success. A stage that we do not find, as in `eval`, is left to `pipefail`, and so is a
script that we cannot follow: the mistake is then a failure, and never a false success.

Python and Node ignore SIGPIPE, and exit as they do for any other error. So they write through a
relay, which takes what the reader has left, for a while. One that ends in that time has its own
status, and one that goes on is cut off and forgiven. Other programs get no relay, because some,
such as `tail -f`, watch their pipe to know when to stop.
"""

import re
from dataclasses import dataclass, field

# No line is added, so that bash's messages have the right numbers, and no function, which an
# exported one would lack. `(exit)` restores `$?`, and `&& :` keeps that from `set -e`. The first
# space keeps `$(` from becoming `$((`.
_OPEN = " ( _stage_=$?; trap '[ $? != 141 ] || exit 0' EXIT; (exit $_stage_) && :; ( "
_RELAY = (  # `read` returns 1 at the end of its input.
    "{ command -p cat 2>/dev/null || "
    "if LC_ALL=C read -r -d '' -t 2 -n 262144; [ $? != 1 ]; then exit 141; fi; }"
)
_IGNORES_SIGPIPE = re.compile(
    r"(\w+=\S*\s+|(env|timeout\s+\S+)\s+)*(\S*/)?"
    r"(python[\d.]*|pip[\d.]*|pytest|uv|poetry|node|npm|npx|\S+\.py)\s"
)
_NEEDS_ITS_OWN_SHELL = re.compile(r"^(jobs|trap)\b|PIPESTATUS|\$\{?_\b")

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*+(?:#[^\n]*)?")
_OPERATOR = re.compile(r"&>>?|<<<|<<-?|[<>]&|>\||[<>](?!\()|\|[|&]?|&&?|;;?&?|[()\n]")
_OPAQUE = re.compile(r"\\.|`(?:[^`\\]|\\.)*+`|\$\$", re.S)
_SINGLE_QUOTED = re.compile(r"'[^']*'|\$'(?:[^'\\]|\\.)*+'", re.S)
_PIPE_IN_A_SUBSCRIPT = re.compile(r"(\w+\[|\[(?![\s[]))[^]\n]*\|")
_WORD_END = " \t\n|&;()<>"
_CLOSERS = {"if": "fi", "case": "esac", "{": "}", "while": "done", "until": "done"}
_BEFORE_A_COMMAND = ("then", "else", "elif", "do", "!", "time", "-p")
_SEPARATORS = (";", "\n", "&&", "||")
_CASE_ENDS = (";;", ";&", ";;&")


class _LostError(Exception):
    """The script has a mistake, or syntax that is not known here."""


def forgiving_closed_pipes(script: str) -> str:
    """`script`, for `bash -o pipefail`."""
    if "|" not in script:
        return script
    scanner = _Scanner(script)
    try:
        scanner.commands(until="")
    except (_LostError, RecursionError):
        return script
    marks = [(start, _OPEN) for start, _ in scanner.stages]
    marks += [(end, _closing(script, start, end)) for start, end in scanner.stages]
    parts, done = list[str](), 0
    for at, mark in sorted(marks):
        parts += script[done:at], mark
        done = at
    return "".join([*parts, script[done:]])


def _closing(script: str, start: int, end: int) -> str:
    if not _IGNORES_SIGPIPE.match(f"{script[start:end]} "):
        return " ) )"
    pipe = "|&" if script.startswith("|&", end) else "|"
    return f" ) {pipe} {_RELAY} )"


@dataclass
class _Scanner:
    text: str
    at: int = 0
    stages: list[tuple[int, int]] = field(default_factory=list)
    documents: list[re.Pattern[str]] = field(default_factory=list)
    """The last line of each here-document that begins after this line."""

    def commands(self, until: str) -> str:
        """Read a list of commands, and return the token that ended it."""
        start: int | None = None
        feeding: list[tuple[int, int]] = []
        closed = False  # As in `if (a) then`, where a reserved word needs no `;` before it.
        while True:
            at, token = self._token()
            may_be_reserved, closed = start is None or closed, False
            is_end = token == until and (may_be_reserved or token in ("", ")"))
            if is_end or (until == "esac" and token in _CASE_ENDS):
                self.stages += feeding
                return token
            if token in ("", ")", "coproc", *_CASE_ENDS):
                raise _LostError
            if token == "time" and start is None and feeding:  # Here it is a program.
                raise _LostError
            if token in ("|", "|&"):
                if start is None:
                    raise _LostError
                if not _NEEDS_ITS_OWN_SHELL.search(self.text[start:at]):
                    feeding.append((start, at))
                start = None
            elif token == "&":  # `kill %1` must reach the stages themselves.
                start, feeding = None, []
            elif token in _SEPARATORS or (may_be_reserved and token in _BEFORE_A_COMMAND):
                self.stages += feeding
                start, feeding = None, []
            elif token == "(" and self._take(")"):  # A function's body follows.
                start = None
            elif token == "(":
                start, closed = at if start is None else start, True
                self._parentheses()
            elif start is None and token == "function":
                self._token()
            elif start is None:
                start, closed = at, self._compound(token)

    def _compound(self, first: str) -> bool:
        """If the command that begins with `first` has a closing word, read up to that."""
        if first == "[[":
            self._skip_to("]]")
        elif first == "case":
            self._skip_to("in")
            while self._skip_to(")", "esac") == ")" and self.commands("esac") != "esac":
                pass
        elif first in ("for", "select"):
            self._loop_head()
            self.commands("done")
        elif first in _CLOSERS:
            self.commands(_CLOSERS[first])
        elif first in _CLOSERS.values():
            raise _LostError
        else:
            return False
        return True

    def _loop_head(self) -> None:
        if self._token()[1] == "(":
            self._parentheses()
        while (token := self._token()[1]) != "do":
            if token == "in":
                self._skip_to(";", "\n")
            elif token not in (";", "\n"):
                raise _LostError

    def _parentheses(self) -> None:
        """After a `(`: commands, or with a second one, arithmetic."""
        if not self.text.startswith("(", self.at):
            self.commands(")")
            return
        depth = 1
        while depth:
            depth += {"(": 1, ")": -1}.get(self.text[self.at : self.at + 1], 0)
            self._piece()

    def _skip_to(self, *tokens: str) -> str:
        while (token := self._token()[1]) not in tokens:
            if not token:
                raise _LostError
        return token

    def _take(self, wanted: str) -> bool:
        self._match(_BLANKS)
        found = self.text.startswith(wanted, self.at)
        self.at += found * len(wanted)
        return found

    def _token(self) -> tuple[int, str]:
        """The next word or operator, with its place. It is empty at the end."""
        self._match(_BLANKS)
        start = self.at
        if not self._match(_OPERATOR):
            self._word()
        token = self.text[start : self.at]
        if token in ("<<", "<<-"):
            word = self._token()[1]
            last = re.sub(r"""'([^']*)'|"([^"]*)"|\\(.)""", r"\1\2\3", word)
            indent = r"\t*" if token == "<<-" else ""
            self.documents.append(re.compile(rf"^{indent}{re.escape(last)}$\n?", re.M))
        while token == "\n" and self.documents:
            if not (end := self.documents.pop(0).search(self.text, self.at)):
                raise _LostError
            if self.text.endswith("\\\n", 0, end.start()):  # It may go on past that line.
                raise _LostError
            self.at = end.end()
        return start, token

    def _word(self) -> None:
        if _PIPE_IN_A_SUBSCRIPT.match(self.text, self.at):
            raise _LostError
        while self.at < len(self.text):
            if self.text.startswith(("<(", ">("), self.at):
                self.at += 2
                self.commands(")")
            elif self.text.startswith(("?(", "*(", "+(", "@(", "!(", "$["), self.at):
                raise _LostError  # In these, `|` is no pipe.
            elif self.text[self.at] in _WORD_END:
                return
            else:
                self._piece()

    def _piece(self, *, quoted: bool = False) -> None:
        """Read one character, or all of the quotation or expansion that it opens."""
        if self._match(_OPAQUE) or (not quoted and self._match(_SINGLE_QUOTED)):
            return
        pair = self.text[self.at : self.at + 2]
        if not pair or pair[0] == "`" or (pair[0] == "'" and not quoted):
            raise _LostError
        self.at += 2 if pair in ("$(", "${") else 1
        if pair == "$(":
            self._parentheses()
        elif pair == "${" or pair[0] == '"':
            closer = "}" if pair == "${" else '"'
            while not self.text.startswith(closer, self.at):
                self._piece(quoted=closer == '"')
            self.at += 1

    def _match(self, pattern: re.Pattern[str]) -> bool:
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return bool(match)
