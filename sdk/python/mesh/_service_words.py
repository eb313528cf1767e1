"""Reads a call that a person has typed, such as `put colour red ttl=60`, and words its answer."""

import ast
import inspect
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from .errors import BadInput

_KEYWORD = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_PARSERS: list[Callable[[str], object]] = [json.loads, ast.literal_eval]


def split(text: str) -> Iterator[str]:
    """At white space that is outside quotes and brackets. Both count only where a value begins."""
    word, quote, depth, escaped = "", "", 0, False
    for letter in text:
        if quote:
            quote = "" if letter == quote and not escaped else quote
            escaped = letter == "\\" and not escaped
        elif letter.isspace() and depth == 0:
            if word:
                yield word
            word = ""
            continue
        elif depth > 0 or not word or (word.endswith("=") and word[:-1].isidentifier()):
            quote = letter if letter in "'\"" else ""
            depth = max(0, depth + (letter in "([{") - (letter in ")]}"))
        word += letter
    if quote or depth:
        raise BadInput(f"a quote or a bracket is left open in: {word}")
    if word:
        yield word


def _value(word: str, annotation: object) -> object:
    if annotation in (str, "str") and not word.startswith(("'", '"')):
        return word
    for parse in _PARSERS:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(word)
    return word


def arguments(method: Callable[..., Any], words: list[str]) -> inspect.BoundArguments:
    """Each word is JSON, a Python literal or else text. For a `str` parameter it stays text."""
    positional, named = [], {}
    for word in words:
        if keyword := _KEYWORD.fullmatch(word):
            named[keyword[1]] = keyword[2]
        else:
            positional.append(word)
    signature = inspect.signature(method)
    try:
        bound = signature.bind(*positional, **named)
    except TypeError as error:
        raise BadInput(f"{error}; it takes {signature}") from None
    for name, given in bound.arguments.items():
        annotation = signature.parameters[name].annotation
        if isinstance(given, tuple):
            bound.arguments[name] = tuple(_value(word, annotation) for word in given)
        elif isinstance(given, dict):
            bound.arguments[name] = {key: _value(word, annotation) for key, word in given.items()}
        else:
            bound.arguments[name] = _value(given, annotation)
    return bound


def answer_of(value: object) -> bytes:
    """Text and bytes as they are, None as nothing, and the rest as JSON or else as its repr."""
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if not isinstance(value, str):
        try:
            value = "" if value is None else json.dumps(value, ensure_ascii=False)
        except (TypeError, ValueError):
            value = repr(value)
    return value.encode(errors="surrogateescape")


def methods_of(cls: type) -> list[str]:
    return [name for name in dir(cls) if name[0] != "_" and inspect.isroutine(getattr(cls, name))]


def help_for(service: object) -> str:
    lines = []
    for name in methods_of(type(service)):
        method = getattr(service, name)
        try:
            signature = str(inspect.signature(method))
        except ValueError:
            signature = "(...)"
        summary = (inspect.getdoc(method) or "").partition("\n")[0]
        lines.append(f"{name}{signature}  {summary}".rstrip())
    return "\n".join(lines)
