"""The archive of tools/bundle, unpacked far from the build."""

import os
import re

import pytest
from installs import BUILD, SOURCE, check_runs_work, files_in, open_folder, run, user_of

BUNDLE = SOURCE / "tools/bundle"
LIMIT_MIB = "4000" if os.environ.get("MESH_SANITIZED") == "ON" else "40"
THE_HOSTS = {"libc", "libm", "libdl", "librt", "libpthread", "libstdc++", "libgcc_s"}


@pytest.fixture(scope="module")
def root():
    with open_folder() as folder:
        run(BUNDLE, "--from", BUILD, "--limit", LIMIT_MIB, "made.tar.gz", cwd=folder)
        run("tar", "-xpf", "made.tar.gz", cwd=folder)
        yield (folder / "mesh").rename(folder / "far away")


def test_a_bundle_runs_work_on_its_own_libraries(root):
    with user_of(root) as user:
        check_runs_work(user, root)
        # The item climbs to its member, and prints what that has loaded.
        maps = "p=$$; until grep -qx mesh-node /proc/$p/comm; do p=$(cut -d' ' -f4 /proc/$p/stat); "
        maps += '[ "$p" -gt 1 ] || exit; done; cat /proc/$p/maps'
        assert f"{root}/lib/libsqlite3" in user.output("mesh", "run", "--", "sh", "-c", maps)
        seen = user.output(root / "bin/mesh", "run", "--", "env", PATH="/usr/bin:/bin")
        assert "MESH_JOB=" in seen and "far away" not in seen


def test_a_bundle_holds_every_library_but_the_hosts(root):
    own = 0
    for file in [*root.glob("bin/*"), *root.glob("lib/*.so*")]:
        listed = run("ldd", file, env={"PATH": os.environ["PATH"]}).stdout
        for name, path in re.findall(r"(\S+)\.so\S* => (.*)", listed):
            assert path.startswith(str(root)) != (name in THE_HOSTS), (file, path)
            own += path.startswith(str(root))
    assert own > 10
    assert (root / "lib/libedit.so.2").exists()
    for path in root.rglob("*"):
        assert not path.name.startswith(("libcuda", "libnv", "libc.so"))


def test_a_bundle_holds_all_that_an_install_does(root, prefix):
    assert files_in(prefix) <= files_in(root)
    for manager, place in ("system", "/opt/mesh"), ("user", "%h/mesh"):
        unit = root / f"lib/systemd/{manager}/mesh-node.service"
        assert f'ExecStart="{place}/bin/mesh-node"' in unit.read_text()
    assert re.search(r"GLIBC_2\.\d+ and GLIBCXX_3", (root / "NEEDS").read_text())


def test_a_bundle_that_is_too_large_or_has_nothing_to_pack_is_not_written(tmp_path):
    archive = tmp_path / "made.tar.gz"
    large = run(BUNDLE, "--from", BUILD, "--limit", "1", archive, code=1)
    assert "must be under 1 MiB" in large.stderr
    assert "bin/mesh is missing" in run(BUNDLE, "--from", tmp_path, archive, code=2).stderr
    (tmp_path / "bin").symlink_to(BUILD / "bin")
    assert "not a whole build" in run(BUNDLE, "--from", tmp_path, archive, code=2).stderr
    assert not archive.exists()
