"""Follows a bash script's quotes, expansions and compound commands, or else gives up."""

import re
from dataclasses import dataclass, field

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*+(?:#[^\n]*)?")
OPERATOR = re.compile(r"&>>?|<<<|<<-?|[<>]&|>\||[<>](?!\()|\|[|&]?|&&?|;;?&?|[()\n]")
_OPAQUE = re.compile(r"\\.|`(?:[^`\\]|\\.)*+`|\$\$", re.S)
_SINGLE_QUOTED = re.compile(r"'[^']*'|\$'(?:[^'\\]|\\.)*+'", re.S)
_QUOTATION = re.compile(
    r"""'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]|\\.)*+)"|\\\n|\\(?P<escaped>.)""", re.S
)
_PIPE_IN_A_SUBSCRIPT = re.compile(r"(\w+\[|\[(?![\s[]))[^]\n]*\|")
_WORD_END = " \t\n|&;()<>"
_CLOSERS = {"if": "fi", "case": "esac", "{": "}", "while": "done", "until": "done"}
_BEFORE_A_COMMAND = ("then", "else", "elif", "do", "!", "time", "-p")
_SEPARATORS = (";", "\n", "&&", "||")
_CASE_ENDS = (";;", ";&", ";;&")


class LostError(Exception):
    """The script has a mistake, or syntax that is not known here."""


def unquoted(word: str) -> str:
    """The word as the shell passes it on, if it has no expansions."""

    def inside(match: re.Match[str]) -> str:
        if match["double"] is not None:
            return re.sub(r'\\(?:\n|([$`"\\]))', r"\1", match["double"])
        return match["single"] or match["escaped"] or ""

    return _QUOTATION.sub(inside, word)


@dataclass(frozen=True)
class HereDocument:
    at: int
    """Where its `<<` is."""
    last_line: str
    expands: bool
    drops_tabs: bool


@dataclass
class Scanner:
    text: str
    at: int = 0
    stages: list[tuple[int, int]] = field(default_factory=list)
    """Where each command that feeds a pipe begins and ends, unless it is in the background."""
    documents: list[HereDocument] = field(default_factory=list)
    """Those that begin after this line."""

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
                raise LostError
            if token == "time" and start is None and feeding:  # Here it is a program.
                raise LostError
            if token in ("|", "|&"):
                if start is None:
                    raise LostError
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
            raise LostError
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
                raise LostError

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
                raise LostError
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
        if not self._match(OPERATOR):
            self._word()
        token = self.text[start : self.at]
        if token in ("<<", "<<-"):
            word = self._token()[1]
            last = unquoted(word)
            self.documents.append(HereDocument(start, last, last == word, token == "<<-"))
        while token == "\n" and self.documents:
            self._document(self.documents.pop(0))
        return start, token

    def _document(self, document: HereDocument) -> int:
        """Read past its last line, and return where that line begins."""
        indent = r"\t*" if document.drops_tabs else ""
        last_line = re.compile(rf"^{indent}{re.escape(document.last_line)}$\n?", re.M)
        if not (end := last_line.search(self.text, self.at)):
            raise LostError
        if self.text.endswith("\\\n", 0, end.start()):  # It may go on past that line.
            raise LostError
        self.at = end.end()
        return end.start()

    def _word(self) -> None:
        if _PIPE_IN_A_SUBSCRIPT.match(self.text, self.at):
            raise LostError
        while self.at < len(self.text):
            if self.text.startswith(("<(", ">("), self.at):
                self.at += 2
                self.commands(")")
            elif self.text.startswith(("?(", "*(", "+(", "@(", "!(", "$["), self.at):
                raise LostError  # In these, `|` is no pipe.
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
            raise LostError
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
