"""The .deb, installed by dpkg on a private overlay of this host that hides the checkout."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from installs import BUILD, SOURCE, User, check_runs_work, eventually, files_in, open_folder, run

# Its /run says that systemd is up, and its systemctl only notes what it is asked. The last line
# keeps the namespaces until its input ends, and their end ends all that runs in them.
OVERLAY = r"""
set -e
mount -t tmpfs layers layers
for top in usr etc var; do
  mkdir layers/$top layers/$top.work
  mount -t overlay -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work overlay /$top
done
mount -t tmpfs run /run
mkdir -p /run/systemd/system
rm -rf /var/lib/mesh /etc/systemd/system/mesh-node.service /usr/bin/systemctl
printf '#!/bin/sh\necho "$*" >>/run/asked\n[ "$2" != is-active ] || [ -e /run/active ]\n' \
  >/usr/bin/systemctl
chmod +x /usr/bin/systemctl
mount -t tmpfs hidden "$0"
ip link set lo up
echo ready
read -r _
"""
ENV = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C"}


class Host:
    def __init__(self, folder, keeper):
        self.folder = folder
        spaces = {"mount": "mnt", "net": "net", "pid": "pid_for_children"}
        self.enter = ["nsenter", *(f"--{a}=/proc/{keeper}/ns/{b}" for a, b in spaces.items())]

    def sh(self, script, code=0):
        return run(*self.enter, "sh", "-ec", script, code=code, env=ENV).stdout

    def asked(self):
        """What systemctl was asked to change since the last look."""
        lines = self.sh("touch /run/asked; cat /run/asked; rm /run/asked").splitlines()
        return [line for line in lines if not re.search("daemon-reload|is-active", line)]


@pytest.fixture(scope="module")
def deb():
    with open_folder() as folder:
        (folder / "top").mkdir()
        probe = "mount -t tmpfs t top; mkdir top/u top/w; mount -t overlay -o $0 o /usr"
        layers = "lowerdir=/usr,upperdir=top/u,workdir=top/w"
        tried = subprocess.run(["unshare", "-mnpf", "sh", "-ec", probe, layers], cwd=folder)
        if os.geteuid() != 0 or tried.returncode != 0:
            pytest.skip("only root can lay an overlay on this host, where namespaces are permitted")
        run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, umask=0o077)
        (made,) = folder.glob("mesh_*.deb")
        yield made


@pytest.fixture
def host(deb):
    with open_folder() as folder:
        (folder / "layers").mkdir()
        argv = ["unshare", "-mnpf", "--mount-proc", "--kill-child", "sh", "-c", OVERLAY, SOURCE]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(argv, cwd=folder, env=ENV, **pipes) as keeper:
            assert keeper.stdout.readline() == b"ready\n"
            yield Host(folder, keeper.pid)


def test_the_package_holds_what_an_install_does_and_names_its_libraries(deb, prefix, tmp_path):
    run("dpkg-deb", "-x", deb, tmp_path)
    packed = {name.replace("vendor-completions", "site-functions") for name in files_in(tmp_path)}
    assert packed == {f"usr/{name}" for name in files_in(prefix)}
    for line in run("dpkg-deb", "-c", deb).stdout.splitlines():
        assert re.match(r"(drwxr-xr-x|-rwxr-xr-x|-rw-r--r--|l\S+) root/root", line), line
    depends = run("dpkg-deb", "-f", deb, "Depends").stdout
    for library in "libc6", "libcaf-core", "libedit2", "libhwloc", "libsqlite3", "libssl":
        assert library in depends
    assert not re.search("mpich|cuda|nvidia|-dev", depends)


def test_the_package_serves_users_starts_nothing_and_keeps_the_state(deb, host):
    assert "systemctl enable --now mesh-node" in host.sh(f"dpkg -i {deb}")
    assert host.asked() == []
    host.sh("test ! -e /var/lib/mesh; zsh -fc 'ls ${^fpath}/_mesh(N) /dev/null' | grep _mesh")
    user = User(host.folder / "home", "/usr", host.enter)
    assert user.output("mesh", "run", "--", "echo", "own") == "own\n"
    user.run("mesh", "down")

    # With no folder named, there is the service's member and no other.
    del user.env["MESH_DIR"]
    assert "systemctl start mesh-node" in user.run("mesh", "up", code=2).stderr
    unit = host.sh("cat /usr/lib/systemd/system/mesh-node.service")
    command = re.search("^ExecStart=(.*)", unit, re.MULTILINE)[1]
    argv = shlex.split(command.replace("$NODE_FLAGS", "--when-busy ignore"))
    member = subprocess.Popen([*host.enter, *argv], env=ENV)
    eventually(lambda: member.poll() is not None or host.sh("find /var/lib/mesh* -type s || :"))
    check_runs_work(user, Path("/usr"))
    assert not (user.home / ".local").exists()

    host.sh("touch /run/active")
    assert "systemctl restart mesh-node" in host.sh(f"dpkg -i {deb}")
    assert host.asked() == []
    assert user.output("mesh", "call", "count", "get").strip() == "5"

    host.sh("ln -s /dev/null /etc/systemd/system/mesh-node.service")
    assert f"started a member in {user.home}/.local" in user.run("mesh", "jobs").stderr
    user.run("mesh", "down")

    host.sh("mesh down --dir /var/lib/mesh")
    assert member.wait() == 0
    state = host.sh("find /var/lib/mesh -type f | sort | xargs cksum")
    assert "state.db" in state
    wanted = "/etc/systemd/system/multi-user.target.wants"
    host.sh(f"mkdir -p {wanted}; ln -sf /usr/lib/systemd/system/mesh-node.service {wanted}")
    host.sh("cd /usr/share/mesh/python; python3 -c 'import mesh'; test -d mesh/__pycache__")
    host.sh("dpkg --purge mesh")
    assert host.asked() == ["stop mesh-node.service"]
    assert "mesh" not in host.sh(f"ls {wanted} /usr/share /usr/include /usr/lib/systemd/*").split()
    assert "mesh-node" not in host.sh(f"ls {wanted} /usr/bin")
    assert host.sh("find /var/lib/mesh -type f | sort | xargs cksum") == state
