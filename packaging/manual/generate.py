"""generate.py BIN OUT VERSION PROGRAM... writes man pages and completion for built programs."""

import shutil
import sys
from pathlib import Path

import completion
import man
from helps import read_command


def generate(folder: Path, out: Path, version: str, programs: list[str]) -> None:
    commands = [one for name in programs for one in read_command(folder, [name]).walk()]
    # A command that is gone leaves no page behind.
    shutil.rmtree(out / "man1", ignore_errors=True)
    (out / "man1").mkdir(parents=True)
    for command in commands:
        (out / "man1" / f"{man.page_name(command)}.1").write_text(man.page(command, version))
    for template, name, case in (
        ("completion.bash", "mesh", completion.bash_case),
        ("completion.zsh", "_mesh", completion.zsh_case),
    ):
        text = (Path(__file__).parent / template).read_text()
        script = completion.script(text, [case(command) for command in commands])
        (out / name).write_text(script, encoding="utf-8")


if __name__ == "__main__":
    generate(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], sys.argv[4:])
