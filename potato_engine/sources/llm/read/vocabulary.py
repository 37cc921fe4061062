"""Find the answer in the text of a reply."""

import json
import re
from contextlib import suppress
from functools import cached_property
from string import ascii_uppercase
from typing import NamedTuple

from potato_engine.answers.question import Question
from potato_engine.text import fold

OPENERS = " \t\r\n\"'`*:(["
CLOSERS = " \t\r\n\"'`*.,;!)]}"
_QUOTES = "“”‘’«»「」。"
_THOUGHT_ENDS = re.compile(r"</think(?:ing)?>|\[/THINK]|<channel\|>|<\|channel\|>final<\|message\|>")
_THOUGHT_BEGINS = re.compile(r"<think(?:ing)?>|\[THINK]|<\|channel")
_VERDICTS = "answer|label|verdict|judge?ment|grade|decision|classification"
_HEADINGS = "class|category|rating|score|result|conclusion|output|prediction|assessment|evaluation"
"""Words that head other things besides an answer, and so count only with a label after them."""
_LINE = re.compile(r"^[^\w\n]*+\w.*$", re.MULTILINE)
_SENTENCE_ENDS = re.compile(r"[.!:][*\"]* | [-–—] | \(")
_CLAUSE_ENDS = re.compile(r"[.!:,;][*\"]* | [-–—] | \(")
_MARKED = re.compile(r"\[\[([^][\n]{1,200})]]|\\boxed\{(?:\\text\{)?([^{}\n]{1,200})}")
_LONGEST = 100_000
"""Characters of a reply that are searched, after its reasoning."""


class Found(NamedTuple):
    code: float
    start: int
    end: int
    named: bool = False
    """Whether the reply calls it the answer."""


class _Statement(NamedTuple):
    """A place where a reply says what its answer is."""

    rank: tuple[bool, bool]
    """Whether it is called final, and whether it stands apart from the prose."""
    word: str
    found: Found | None

    @property
    def is_verdict(self) -> bool:
        return any(self.rank) and bool(re.fullmatch(_VERDICTS, self.word))


class Vocabulary:
    """What a model is told to write for each label, and what it may write instead."""

    def __init__(self, question: Question, codes: bool | None, pattern: str | None = None, asked: str = "") -> None:
        """`asked` is the user's own part of the prompt."""
        self.question = question
        labels = question.labels
        if codes is None:
            # Tokenizers split other scripts inside a character, and servers then lose the deciding token.
            foreign = any(ord(letter) > 0x24F for label in labels for letter in label)
            bare = {plain(label).strip(OPENERS + CLOSERS) for label in labels} - {""}
            codes = foreign or len(bare) < len(labels) or any("\n" in label for label in labels)
        self.coded = bool(codes and labels)
        letters = ascii_uppercase if len(labels) <= len(ascii_uppercase) else map(str, range(1, len(labels) + 1))
        self.words = tuple(letters)[: len(labels)] if self.coded else labels
        self._codes = {plain(word).strip(OPENERS + CLOSERS): float(code) for code, word in enumerate(self.words)}
        self._pattern, self._asked = pattern, asked

    def word(self, code: float) -> str:
        return self.words[int(code)] if self.words else self.question.type.decode(code)

    def find(self, text: str) -> Found | None:
        """The label that a reply gives, and where. A label inside a sentence, or inside reasoning, is no answer."""
        if not self._pattern and (code := self._codes.get(text.casefold())) is not None:
            return Found(code, 0, len(text))
        begin = answer_begins(text)
        if begin is None:
            return None
        text = text[: begin + _LONGEST]
        if self._pattern:
            own = list(re.compile(self._pattern, re.MULTILINE).finditer(text, begin))
            return self._label(text, *own[-1].span(1), named=True) if own and own[-1][1] else None
        if whole := self._label(text, begin, len(text)):
            return whole
        alone, statements = self._alone(text, begin), self._statements(text, begin)
        if not statements:
            return None if alone is None or self._turns(text, alone, len(text)) else alone
        said = _last_word(statements)
        if said is None or said.found is None or self._turns(text, said.found, len(text)):
            return None
        # A weaker word may be quoted, or head an example that the model has made up.
        return said.found if said.is_verdict or alone is None or alone.code == said.found.code else None

    def is_unfinished(self, found: Found, text: str) -> bool:
        """Whether a reply that was cut short might have gone on to another label."""
        if found.end < len(text):
            return not found.named and bool(self._named.search(self._asked.rstrip(OPENERS)))
        said = plain(text[found.start :])
        return not self.words or any(word != said and word.startswith(said) for word in self._codes)

    @cached_property
    def _named(self) -> re.Pattern[str]:
        """The pattern of an answer that is named: by a field of JSON, a tag, or a word and a colon."""
        word = rf"\b(?P<final>final[ _])?(?P<word>{_VERDICTS}|{_HEADINGS}|{re.escape(self.question.schema)})"
        value = r'"\s*:\s*(?:"(?P<text>(?:[^"\\\n]|\\.){0,500})"|(?P<bare>[-\w.]+))|>(?P<tagged>[^<]{0,500})</'
        return re.compile(rf"{word}(?:{value}|['* ]{{0,4}}[:：][\s*]{{0,9}}(?=(?P<rest>.{{0,500}})))", re.IGNORECASE)

    def _statements(self, text: str, begin: int) -> list[_Statement]:
        statements = []
        for each in self._named.finditer(text, begin):
            group, word = str(each.lastgroup), each["word"].lower()
            start, end = each.span(group)
            found = self._label(text, start, end, named=True)
            if found is None and group == "rest":
                found = self._opening(text, start, end, _CLAUSE_ENDS)
                found = None if found is None or self._turns(text, found, end) else found
            before = text[max(begin, each.start() - 40) : each.start()].rpartition("\n")[2]
            apart = group != "rest" or not before.strip(" \t*#>-") or before.rstrip(" *").endswith((".", "!", "?"))
            if found or (apart and re.fullmatch(_VERDICTS, word)):
                statements.append(_Statement((bool(each["final"]), apart), word, found and found._replace(named=True)))
        for each in _MARKED.finditer(text, begin):
            if found := self._label(text, *each.span(each.lastindex or 1), named=True):
                statements.append(_Statement((False, True), "verdict", found))
        return statements

    def _alone(self, text: str, begin: int) -> Found | None:
        """A label alone on the first line or the last, or as the first sentence."""
        lines = [(begin + line.start(), begin + line.end()) for line in _LINE.finditer(text[begin:])]
        if not lines:
            return None
        return (
            self._label(text, *lines[0])
            or self._label(text, *lines[-1])
            or self._opening(text, *lines[0], _SENTENCE_ENDS)
        )

    def _opening(self, text: str, start: int, end: int, stops: re.Pattern[str]) -> Found | None:
        stop = stops.search(text, start, end)
        return self._label(text, start, stop.start()) if stop else None

    @cached_property
    def _conclusions(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        """How prose can end on a label: in any way, and so plainly that it casts doubt even on a named answer."""
        words = sorted(self._codes, key=len, reverse=True)
        label = "|".join(re.escape(word).replace(r"\ ", "[ _]") for word in words) or r"-?\d+(?:\.\d+)?"
        called = rf"\b(?:{_VERDICTS}|{_HEADINGS}) (?:is|\w+ be)[ :*\"']{{1,5}}({label})(?!\w)"
        clause = (
            rf"(?:[,.\n]|\b(?:so|thus|therefore|actually|but))[ *\"']{{0,3}}(?<![\d][,.])({label})[*\"']*(?:[.!,;]\D|$)"
        )
        last = rf"(?<![\w/.-])(?<!not )(?<!than )(?<!of )(?<!or )(?<!and )(?<!thing )({label})[*\"'.!\s]*\Z"
        flags = re.IGNORECASE | re.MULTILINE
        return re.compile(f"{called}|{clause}|{last}" if words else called, flags), re.compile(f"final {called}", flags)

    def _turns(self, text: str, found: Found, until: int) -> bool:
        """Whether the text after a label goes on to conclude with another."""
        later = self._conclusions[found.named].finditer(text, found.end, until)
        spans = [each.span(each.lastindex or 1) for each in later]
        last = self._label(text, *spans[-1]) if spans else None
        return last is not None and last.code != found.code

    def _label(self, text: str, start: int, end: int, *, named: bool = False) -> Found | None:
        """The label that this stretch is, whole."""
        given = text[start:end]
        bare = given.strip(OPENERS + CLOSERS + _QUOTES) if self.words else given.lstrip(OPENERS).rstrip(CLOSERS)
        code = self._codes.get(plain(bare))
        if code is None:
            code = self.question.type.encode(_unescaped(bare))
        start += given.index(bare)
        return None if code is None else Found(code, start, start + len(bare), named)


def _last_word(statements: list[_Statement]) -> _Statement | None:
    """The last of the plainest statements, unless one under another word contradicts it."""
    # One that holds no label counts only after the last that does.
    final = max((at for at, each in enumerate(statements) if each.found), default=0)
    statements = [each for at, each in enumerate(statements) if each.found or at >= final]
    best = max(each.rank for each in statements)
    plainest = [each for each in statements if each.rank == best]
    # A judge may quote the answer that it grades, or give a score beside its verdict.
    for kind in (_VERDICTS.removeprefix("answer|"), "answer", ".*"):
        if chosen := [each for each in plainest if re.fullmatch(kind, each.word)]:
            break
    said, words = chosen[-1], {each.word for each in chosen[:-1]} - {chosen[-1].word}
    for each in statements:
        if said.found and each.found and each.found.code != said.found.code:
            is_later = each.is_verdict and each.found.start > said.found.start
            if is_later or (each.rank == best and each.word in words):
                return None
    return said


def plain(text: str) -> str:
    return fold(text.replace("_", " "))


def answer_begins(text: str) -> int | None:
    """Where the reasoning ends, or None if it never does."""
    begin = max((end.end() for end in _THOUGHT_ENDS.finditer(text)), default=0)
    return None if _THOUGHT_BEGINS.search(text, begin) else begin


def _unescaped(text: str) -> str:
    if "\\" in text:
        with suppress(ValueError):
            return str(json.loads(f'"{text}"'))
    return text
