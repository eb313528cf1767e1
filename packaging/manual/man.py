"""Writes a command's man page."""

import re
from pathlib import Path

from helps import Command, Option

SECTIONS = Path(__file__).parent / "sections"


def escaped(text: str) -> str:
    """Text that roff prints as it is, so that it can be pasted into a shell."""
    names = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha"}
    text = "".join(names.get(c, c if c.isascii() else rf"\[u{ord(c):04X}]") for c in text)
    return r"\&" + text if text.startswith(".") else text


def prose(text: str) -> str:
    return re.sub(r"\\\(ga(.*?)\\\(ga", r"\\fB\1\\fR", escaped(text))


def sentence(text: str) -> str:
    return prose(text if text.endswith(".") else text + ".")


def page_name(command: Command) -> str:
    return "-".join(command.words)


def reference(name: str) -> str:
    return f".BR {escaped(name)} (1)"


def option_lines(option: Option) -> list[str]:
    names = ", ".join(rf"\fB{escaped(name)}\fR" for name in option.names)
    value = rf" \fI{escaped(option.value)}\fR" if option.value else ""
    return [".TP", names + value, prose(option.text)]


def note_lines(lines: list[str]) -> list[str]:
    """A paragraph, whose indented lines are each a name and what it means."""
    out = [".PP"]
    for line in lines:
        if line.startswith(" "):
            name, _, text = line.strip().partition(" ")
            out += [".TP", f".B {escaped(name)}", prose(text.strip())]
        else:
            out.append(prose(line))
    return out


def first_clause(summary: str) -> str:
    clause = re.split(r"\. |; ", summary)[0].removesuffix(".")
    return clause[0].lower() + clause[1:]


def page(command: Command, version: str) -> str:
    name = page_name(command)
    out = [
        f'.TH {escaped(name.upper())} 1 "" "mesh {version}" "The mesh manual"',
        ".nh",
        ".ad l",
        ".SH NAME",
        rf"{escaped(name)} \- {prose(first_clause(command.summary))}",
        ".SH SYNOPSIS",
        f".B {escaped(command.name)}",
        escaped(command.usage.removeprefix(command.name).strip()),
        ".SH DESCRIPTION",
        sentence(command.summary),
    ]
    for note in command.notes:
        out += note_lines(note)
    if command.commands:
        out.append(".SH COMMANDS")
        for below in command.commands:
            out += [".TP", reference(page_name(below)), prose(below.summary)]
    if command.options:
        out.append(".SH OPTIONS")
        for option in command.options:
            out += option_lines(option)
    sections = SECTIONS / f"{name}.roff"
    if sections.exists():
        out += sections.read_text().splitlines()
    if command.examples:
        out += [".SH EXAMPLES", ".EX", *map(escaped, command.examples), ".EE"]
    out += ['.SH "SEE ALSO"', reference("mesh-node" if name == "mesh" else "mesh")]
    out += [".PP", "The whole manual is in", ".I share/doc/mesh", "where mesh is installed."]
    return "\n".join(out) + "\n"
