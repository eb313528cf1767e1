"""Reads the commands of the built programs from what they print for --help."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Option:
    names: list[str]
    value: str  # Empty for a flag.
    text: str


@dataclass
class Command:
    words: list[str]
    summary: str = ""
    usage: str = ""
    options: list[Option] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    notes: list[list[str]] = field(default_factory=list)  # The other paragraphs, as lines.
    listed: list[str] = field(default_factory=list)  # The names in its list of commands.
    commands: list["Command"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return " ".join(self.words)

    @property
    def operands(self) -> str:
        """The usage line, less the command's own words and its options."""
        rest = self.usage.removeprefix(self.name)
        return re.sub(r"\[OPTIONS\]|\[--\]|\[--\w[^]]*\]", "", rest).strip()

    def walk(self) -> Iterator["Command"]:
        yield self
        for command in self.commands:
            yield from command.walk()


OPTION = re.compile(r"  (-\S+)(?: (\S.*?))?(?: {2,}(.*))?")
LISTED = re.compile(r"  ([a-z][a-z-]*) +[A-Z].*")


def read_options(lines: list[str]) -> list[Option]:
    options: list[Option] = []
    for line in lines:
        if found := OPTION.fullmatch(line.rstrip()):
            head, value, text = (part or "" for part in found.groups())
            if not text and not value.startswith("UINT"):
                # A long option may leave only one space before its text.
                value, _, text = value.partition(" ")
            # CLI11 adds a flag's meaning, as in --root-work{false}, and a value's check.
            names = re.sub(r"\{.*?\}", "", head).split(",")
            options.append(Option(names, re.sub(r"^UINT.*", "N", value), text))
        elif options and line.startswith("   "):
            options[-1].text = f"{options[-1].text} {line.strip()}".strip()
        else:
            raise ValueError(f"this line of a help is no option: {line!r}")
    return options


def parse(words: list[str], text: str) -> Command:
    command = Command(words)
    for paragraph in re.split(r"\n{2,}|\n(?=Usage: )", text.strip()):
        lines = paragraph.splitlines()
        listed = [LISTED.fullmatch(line) for line in lines]
        if not command.summary:
            command.summary = " ".join(lines)
        elif lines[0].startswith("Usage: "):
            command.usage = lines[0].removeprefix("Usage: ")
        elif lines[0] == "Options:":
            command.options += read_options(lines[1:])
        elif lines[0] in ("Example:", "Examples:"):
            command.examples += [line.removeprefix("  ") for line in lines[1:]]
        elif all(listed):
            command.listed += [found[1] for found in listed if found]
        else:
            command.notes.append(lines)
    if not command.usage:
        raise ValueError(f"the help of `{command.name}` has no usage line")
    return command


def read_help(folder: Path, words: list[str]) -> Command:
    text = subprocess.check_output([*words, "--help"], executable=folder / words[0])
    return parse(words, text.decode())


def read_command(folder: Path, words: list[str]) -> Command:
    """A command and all below it, from the programs in `folder`."""
    command = read_help(folder, words)
    # A word in the usage line, as in `selftest [gpu]`, is a command if it has a help of its own.
    first = re.match(r"\[?([a-z]+)\b", command.operands)
    if first and read_help(folder, [*words, first[1]]).usage != command.usage:
        command.listed.append(first[1])
    command.commands = [read_command(folder, [*words, name]) for name in command.listed]
    return command
