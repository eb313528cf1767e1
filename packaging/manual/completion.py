"""Writes the tables of commands that the completion scripts for bash and zsh work from.

What may be typed at a place is a list of choices. Each is a word itself, or one of the kinds
<jobs>, <members>, <services>, <queues>, <files>, <folders> and <command>.
"""

import re
from shlex import quote

from helps import Command, Option

KINDS = {
    "JOB": "<jobs>",
    "MEMBER": "<members>",
    "SERVICE": "<services>",
    "FILE": "<files>",
    "PATH": "<files>",
    "DIR": "<folders>",
}
ZSH_ACTIONS = {"<files>": "_files", "<folders>": "_files -/"}
# As in "Which results to keep: collect (default), nonzero or count".
LIST_IN_TEXT = re.compile(r"(?:^|: )((?:[a-z]+, )+[a-z]+ or [a-z]+)$")


def choices_of(value: str) -> list[str]:
    """For a word of a usage line, such as FILE.toml, JOB[,JOB] or on|off."""
    stems = [re.split(r"[^\w-]", part)[0] for part in value.split("|")]
    return [KINDS.get(stem, stem) for stem in stems if stem in KINDS or stem.islower()]


def value_choices(option: Option) -> list[str]:
    if "--queue" in option.names:
        return ["<queues>"]
    if listed := LIST_IN_TEXT.search(option.text.replace(" (default)", "")):
        return re.split(", | or ", listed[1])
    return choices_of(option.value)


def operand_choices(command: Command) -> tuple[list[list[str]], list[str]]:
    """The choices for each operand in turn, and for all after those."""
    if command.commands:
        return [[below.words[-1] for below in command.commands]], []
    text = command.operands
    # What an ID or a NAME stands for is said in the summary.
    if re.search(r"\b(job|gang|item)", command.summary):
        text = re.sub(r"\bID\b", "JOB", text)
    if "service" in command.summary:
        text = re.sub(r"^NAME\b", "SERVICE", text)
    places: list[list[str]] = []
    rest: list[str] = []
    for form in text.split(" | "):
        for at, word in enumerate(re.sub(r"\[-- |(?<!\S)[\[(]", "", form).split()):
            if word.startswith("COMMAND"):
                return places, ["<command>"]
            if "..." in word:
                rest += choices_of(word)
                break
            if at == len(places):
                places.append([])
            places[at] += choices_of(word)
    return places, rest


def options_of(command: Command) -> list[Option]:
    """Those that only the usage line of a list of commands shows are options too."""
    if command.options:
        return command.options
    options = [Option(["--help"], "", "Print this help")]
    if "[--dir DIR]" in command.usage:
        options.append(Option(["--dir"], "DIR", "The member's state folder"))
    if len(command.words) == 1:
        options.append(Option(["--version"], "", "Print the version"))
    return options


def case(command: Command, arrays: dict[str, list[str]]) -> str:
    lines = [f"    {quote(command.name)})"]
    for name, words in arrays.items():
        lines += [f"      {name}=(", *(f"        {word}" for word in words), "      )"]
    return "\n".join([*lines, "      ;;"])


def bash_case(command: Command) -> str:
    options = [(name, option) for option in options_of(command) for name in option.names]
    places, rest = operand_choices(command)
    return case(
        command,
        {
            "options": [name for name, _ in options if name.startswith("--")],
            "values": [
                f"[{name}]={quote(' '.join(value_choices(option)))}"
                for name, option in options
                if option.value
            ],
            "operands": [quote(" ".join(choices)) for choices in [*places, rest]],
        },
    )


def zsh_text(text: str) -> str:
    return re.sub(r"([][:\\$`])", r"\\\1", text)


def zsh_action(choices: list[str]) -> str:
    if len(choices) == 1 and choices[0] in ZSH_ACTIONS:
        return ZSH_ACTIONS[choices[0]]
    return " ".join([" _mesh_offer", *map(quote, choices)])


def zsh_option(option: Option, name: str) -> str:
    repeats = "*" if "may be repeated" in option.text else ""
    if not option.value:
        return f"{repeats}{name}[{zsh_text(option.text)}]"
    joint = "=" if name.startswith("--") else "+"
    value = f"{zsh_text(option.value)}:{zsh_action(value_choices(option))}"
    return f"{repeats}{name}{joint}[{zsh_text(option.text)}]:{value}"


def zsh_case(command: Command) -> str:
    specs = [zsh_option(option, name) for option in options_of(command) for name in option.names]
    places, rest = operand_choices(command)
    if command.commands:
        specs += ["(-): :->name", "(-)*:: :->below"]
    else:
        specs += [f":operand:{zsh_action(choices)}" for choices in places]
    if rest == ["<command>"]:
        specs.append("(-)*::: :->command")
    elif rest:
        specs.append(f"*:operand:{zsh_action(rest)}")
    commands = [f"{below.words[-1]}:{below.summary}" for below in command.commands]
    return case(command, {"specs": [*map(quote, specs)], "below": [*map(quote, commands)]})


def script(template: str, cases: list[str]) -> str:
    return template.replace("    # The build puts a case for each command here.", "\n".join(cases))
