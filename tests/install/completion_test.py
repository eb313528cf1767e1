"""Tab, pressed in real shells on a terminal."""

import os
import pty
import re
import select
import shlex
import subprocess

import pytest
from installs import PATIENCE_S, user_of

# Each shell prints its line between marks at Ctrl-T, and empties it.
BASH = r"""
source {prefix}/share/bash-completion/completions/mesh
bind -x '"\C-t": printf "<%s>%s<%s>" line "$READLINE_LINE" end; READLINE_LINE='
"""
ZSH = r"""
fpath+=({prefix}/share/zsh/site-functions)
autoload -U compinit && compinit -u -D
show() {{ printf '<%s>%s<%s>' line "$BUFFER" end; BUFFER= }}
zle -N show && bindkey -e && bindkey '^T' show
"""
SHELLS = {
    "bash": (["bash", "--norc"], BASH),
    "bash-completion": (["bash", "--norc"], ". /usr/share/bash-completion/bash_completion" + BASH),
    "zsh": (["zsh", "-f"], ZSH),
}


class Terminal:
    def __init__(self, user, argv):
        self.side, theirs = pty.openpty()
        self.shell = subprocess.Popen(
            ["setsid", "--ctty", *user.wrapper, *argv],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=user.env | {"TERM": "dumb", "PS1": "<prompt>"},
        )
        os.close(theirs)

    def type(self, keys, until):
        os.write(self.side, keys.encode())
        self.screen = ""
        while not (found := re.search(until, self.screen, re.DOTALL)):
            assert select.select([self.side], [], [], PATIENCE_S)[0], self.screen
            self.screen += os.read(self.side, 65536).decode(errors="replace")
        return found

    def completed(self, typed):
        return self.type(f"{typed}\t\x14", "<line>(.*)<end>")[1].rstrip()


@pytest.fixture(scope="module")
def owner(prefix):
    """A user whose fleet has a member, a job and a service."""
    with user_of(prefix) as user:
        user.run("mesh", "run", "--name", "$(touch run) `touch run`: x", "--", "true")
        user.run("mesh", "deploy", "cache", "--", "sleep", "1000")
        user.run("sh", "-c", "mkdir folder && touch fold.txt 'my list'")
        user.member = re.search(r'"self": ?"(.*?)"', user.output("mesh", "status", "--json"))[1]
        yield user


@pytest.fixture(scope="module", params=SHELLS)
def terminal(request, owner, prefix):
    argv, setup = SHELLS[request.param]
    (owner.home / "rc").write_text(setup.format(prefix=shlex.quote(str(prefix))))
    opened = Terminal(owner, argv)
    opened.type("", "<prompt>")
    opened.type("source ./rc; echo $((6 * 7))\n", r"42\r.*<prompt>")
    yield opened
    opened.shell.kill()
    opened.shell.wait()
    os.close(opened.side)


@pytest.mark.parametrize(
    "typed, added",
    [
        ("mesh subm", "it"),
        ("mesh --dir state uncor", "don"),
        ("mesh run --item-t", "imeout"),
        ("mesh run -a 1-3 --env A=b:c --mode non", "zero"),
        ("mesh run --mode=non", "zero"),
        ("mesh run --each-line my", r"\ list"),
        ("mesh run --cwd fol", "der/"),
        ("mesh run -j 2 -- sha256s", "um"),
        ("mesh run sha256sum --item-t", ""),
        ("mesh run sha256sum fold.", "txt"),
        ("mesh deploy cache --port 1 -- sha256s", "um"),
        ("mesh trace rep", "lay"),
        ("mesh trace show --act", "or"),
        ("mesh sched autor", "eform"),
        ("mesh policy apply fold.", "txt"),
        ("mesh-node --when-busy ev", "ict"),
        ("mesh job ", "1"),
        ("mesh wait 1 ", "1"),
        ("mesh submit --after 1,", "1"),
        ("mesh logs -f ca", "che"),
        ("mesh call ", "cache"),
        ("mesh submit -q def", "ault"),
        ("mesh drain ", "MEMBER"),
        ("mesh move cache --to ", "MEMBER"),
        ("mesh pin cache ", "MEMBER"),
        ("mesh --dir ~/state job ", "1"),
        ("mesh --dir new job ", ""),
        ("mesh job --dir=new ", ""),
        ("mesh job --dir '$(touch run)' ", ""),
    ],
)
def test_tab_completes_and_starts_nothing(terminal, owner, typed, added):
    line = terminal.completed(typed)
    # zsh follows an option that takes a value with =.
    assert line.removesuffix("=") == (typed + added.replace("MEMBER", owner.member)).rstrip()
    assert not (owner.home / "new").exists() and not (owner.home / "run").exists()


def test_the_options_of_every_command_complete(terminal, owner):
    for name in re.findall(r"^  ([a-z]+) +[A-Z]", owner.output("mesh", "--help"), re.MULTILINE):
        assert terminal.completed(f"mesh {name} --hel") == f"mesh {name} --help", terminal.screen
