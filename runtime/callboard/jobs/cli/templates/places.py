"""Finds how the shell reads each placeholder of a script, and so how a name is quoted there.

1. A place has quoting only if the scanner has read the whole script, and has come to that place.
2. Any other has a hazard, as has one whose text is read as code once more.
3. The script of a nested `sh -c` is scanned too, and a name is quoted once for each shell.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from callboard.jobs.cli.templates import quoting
from callboard.jobs.cli.templates.interpreters import (
    ARITHMETIC,
    Word,
    code_among,
    nested_scripts,
    reads_code_from_stdin,
)
from callboard.jobs.cli.templates.quoting import Place, Step
from callboard.jobs.commands.syntax import OPERATOR, HereDocument, LostError, Scanner, unquoted

MARK = "\0"
"""Stands for a placeholder. No argument can hold it."""

_SET_A_VARIABLE = 'Set a variable first, as in name={}, and write "$name" there.'
_UNKNOWN = f"in syntax that Callboard cannot follow, or that has a mistake. {_SET_A_VARIABLE}"
_ENCLOSURES = {
    "`": "between backquotes. Write $(...) in their place.",
    "${": f"inside ${{...}}. {_SET_A_VARIABLE}",
    "$'": "inside $'...'. Put it outside those quotes.",
}
_EXPANDED_TWICE = "after >&, where bash expands it a second time. Write &> instead."
_BUILT_SCRIPT = (
    "in a nested shell's script that has expansions. Put the script in single quotes, or pass the "
    "name as an argument, as in sh -c 'gzip \"$1\"' sh {}."
)
_WITHOUT_EXPANSIONS = re.compile(
    r"""(?:'[^']*'|"(?:[^"\\$`]|\\.)*+"|\\.|[^'"\\$`*?[{~<>])*+""", re.S
)
_SUBSCRIPT = re.compile(r"\[[^]]*\0[^]]*\]\+?=")
_VARIABLE_BEFORE = re.compile(r"(\$\w+|~)\Z")


def find_places(script: str) -> list[Place]:
    """One for each `MARK`, in order."""
    scanner = _Places(script)
    try:
        scanner.commands(until="")
    except (LostError, RecursionError):
        return [Place(hazard=_UNKNOWN) for _ in scanner.places]
    for at, place in scanner.places.items():
        reach = (at, *scanner.fed_from.get(at, ()))
        for start, end, hazard in scanner.hazards:
            if any(start <= each < end for each in reach):
                place.hazard = place.hazard or hazard
        if not place.steps or script.endswith("$", 0, at):
            place.hazard = place.hazard or _UNKNOWN
    return list(scanner.places.values())


class _Places(Scanner):
    def __init__(self, script: str) -> None:
        super().__init__(script)
        self.places = {match.start(): Place() for match in re.finditer(MARK, script)}
        self.hazards = [(*each.span(), ARITHMETIC) for each in _SUBSCRIPT.finditer(script)]
        self.fed_from: dict[int, list[int]] = {}
        """For a place in a here-document, where the `<<` is."""
        self._tokens: list[Word] = []

    def commands(self, until: str) -> str:
        outer, self._tokens = self._tokens, []
        last = super().commands(until)
        tokens, self._tokens = self._tokens, outer
        for operator, target in pairwise(tokens):
            if operator.text == ">&":
                self.hazards.append((target.at, target.end, _EXPANDED_TWICE))
        for words, is_fed, end in _simple_commands(tokens):
            for word, hazard in code_among(words, conditional="[[" in self.text):
                self.hazards.append((word.at, word.end, hazard))
            if is_fed and (reason := reads_code_from_stdin(words)):
                self.hazards.append((0, end, reason))
            for script in nested_scripts(words):
                self._nest(script)
        return last

    def _nest(self, script: Word) -> None:
        if not _WITHOUT_EXPANSIONS.fullmatch(script.text):
            self.hazards.append((script.at, script.end, _BUILT_SCRIPT))
        elif own := self._between(script.at, script.end):
            for place, inner in zip(own.values(), find_places(unquoted(script.text)), strict=True):
                place.steps[:0] = inner.steps
                place.as_words, place.hazard = inner.as_words, inner.hazard

    def _token(self) -> tuple[int, str]:
        before, tokens = self.at, self._tokens
        place = len(tokens)  # A `<<` reads the word after it.
        start, token = super()._token()
        tokens.insert(place, Word(start, token))
        self._quote(before, start, quoting.in_a_comment)
        return start, token

    def _parentheses(self) -> None:
        start = self.at
        super()._parentheses()
        if self.text.startswith("(", start):
            self.hazards.append((start, self.at, ARITHMETIC))

    def _piece(self, *, quoted: bool = False) -> None:
        start = self.at
        super()._piece(quoted=quoted)
        piece = self.text[start : self.at]
        if piece == MARK:
            self.places[start] = self._place_at(start, quoted=quoted)
        elif piece.startswith("'"):
            self._quote(start, self.at, quoting.in_single_quotes)
        for opening, hazard in _ENCLOSURES.items():
            if piece.startswith(opening):
                self.hazards.append((start, self.at, hazard))
        ends_elsewhere_in_dash = piece.startswith("$'") and "\\'" in piece
        if ends_elsewhere_in_dash or (quoted and piece.startswith("${") and _has_odd_quote(piece)):
            raise LostError

    def _place_at(self, at: int, *, quoted: bool) -> Place:
        joins = bool(_VARIABLE_BEFORE.search(self.text, max(0, at - 256), at))
        if quoted:
            return Place([quoting.after_a_variable if joins else quoting.in_double_quotes])
        # With no quotes, `2` would be part of a redirection, and `-f` an operator of `[[`.
        if joins or self.text.startswith(("<", ">"), at + 1) or "[[" in self.text:
            return Place([quoting.always_quoted], as_words=True)
        return Place([quoting.bare], as_words=True)

    def _document(self, document: HereDocument) -> int:
        if MARK in document.last_line:
            raise LostError
        start, end = self.at, super()._document(document)
        if not self._between(start, end):
            return end
        after, waiting, direct = self.at, self.documents, set[int]()
        self.at, self.documents = start, []
        while document.expands and self.at < end:
            if self.text[self.at] == MARK:
                direct.add(self.at)
            if self.text[self.at] in (MARK, '"'):
                self.at += 1
            else:
                self._piece(quoted=True)
        if self.at > end:
            raise LostError
        self.at, self.documents = after, waiting
        for at, place in self._between(start, end).items():
            self.fed_from.setdefault(at, []).append(document.at)
            if at in direct:
                place.steps.append(quoting.in_a_document)
            elif place.steps or not document.expands:
                line = self.text[self.text.rfind("\n", 0, at) + 1 : self.text.find("\n", at)]
                place.steps.append(quoting.within(document, line, MARK))
        return end

    def _between(self, start: int, end: int) -> dict[int, Place]:
        return {at: place for at, place in self.places.items() if start <= at < end}

    def _quote(self, start: int, end: int, step: Step) -> None:
        for place in self._between(start, end).values():
            place.steps.append(step)


def _has_odd_quote(expansion: str) -> bool:
    """Within double quotes, shells differ on whether a `'` in `${...}` opens a quotation."""
    return any(part for part in expansion.split("'")[1::2] if re.search(r'["}\\$`]', part))


def _simple_commands(tokens: list[Word]) -> Iterator[tuple[list[Word], bool, int]]:
    """Each one's words without its redirections, whether the script feeds it, and its end."""
    words, is_fed, redirected = list[Word](), False, False
    for token, following in zip(tokens, [*tokens[1:], tokens[-1]], strict=True):
        if token.text and not OPERATOR.fullmatch(token.text):
            redirects = following.at == token.end and following.text.startswith(("<", ">"))
            if not (redirected or (redirects and token.text.isdigit())):
                words.append(token)
            is_fed, redirected = is_fed or token.text.startswith("<("), False
        elif redirected := "<" in token.text or ">" in token.text:
            is_fed = is_fed or token.text.startswith("<<")
        elif words or token.text != "\n":
            yield words, is_fed, token.at
            words, is_fed = [], token.text in ("|", "|&")
    yield words, is_fed, tokens[-1].end
