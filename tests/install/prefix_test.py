"""What `cmake --install` makes, used far from the build."""

import os
import re
import shutil

import pytest
from installs import BUILD, SOURCE, check_runs_work, files_in, install, open_folder, run

SQUARE = """#include <mesh/program.hpp>
struct Square {
  std::int64_t operator()(mesh::sdk::Item item) const { return item.number() * item.number(); }
};
MESH_PROGRAM(Square)
"""


def result_of(user, program, item):
    line = user.output("mesh", "run", "--json", "-a", str(item), "--program", program)
    return int(re.search(r'"result": ?(\d+)', line)[1])


def test_an_install_runs_work(user, prefix):
    check_runs_work(user, prefix)


def test_a_link_to_mesh_finds_the_other_programs(user, prefix):
    (user.home / "mesh").symlink_to(prefix / "bin/mesh")
    assert user.output("./mesh", "run", "--", "echo", "hi", PATH="/usr/bin:/bin") == "hi\n"


def test_all_that_was_built_for_users_is_installed_for_every_user(prefix):
    def names(folder, pattern):
        return {path.name for path in folder.glob(pattern)}

    assert names(prefix / "bin", "*") == names(BUILD / "bin", "*") - {"mesh-bench"}
    assert names(prefix / "lib/mesh", "*") == names(BUILD / "lib/mesh", "*.so") != set()
    for pattern in "*.so", "*.fatbin", "*.cu":
        assert names(prefix / "share/mesh/examples", pattern) == names(BUILD / "examples", pattern)
    for path in (SOURCE / "sdk/snakemake").iterdir():
        if path.is_file():
            copy = prefix / "share/mesh/snakemake" / path.name
            assert copy.exists() and os.access(copy, os.X_OK) == os.access(path, os.X_OK)
    for path in prefix.rglob("*"):
        assert path.stat().st_mode & 0o777 in (0o644, 0o755), path


def test_nothing_leads_back_to_the_checkout(prefix):
    run("grep", "-rIF", "-e", f"{SOURCE}/", "-e", f"{BUILD}/", prefix, code=1)
    for program in (prefix / "bin").iterdir():
        assert run("patchelf", "--print-rpath", program).stdout.strip() == ""


def test_the_links_of_the_manual_lead_to_installed_files(prefix):
    links = [
        page.parent / target
        for page in (prefix / "share/doc/mesh").rglob("*.md")
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())
        if not target.startswith("../tests/")
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_cmake_builds_a_program_against_the_sdk(user):
    (user.home / "square.cpp").write_text(SQUARE)
    (user.home / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(square CXX)\n"
        "find_package(mesh 99 QUIET)\nif(mesh_FOUND)\nmessage(FATAL_ERROR too-new)\nendif()\n"
        "find_package(mesh 0.1 REQUIRED)\nfind_package(mesh REQUIRED)\n"
        "mesh_add_program(square square.cpp)\n"
    )
    user.run("cmake", "-G", "Ninja", "-B", "out")
    user.run("cmake", "--build", "out")
    assert result_of(user, "out/square.so", 12) == 144


def test_pkg_config_builds_a_program_against_the_sdk(user, prefix):
    (user.home / "square.cpp").write_text(SQUARE)
    found = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    # As make would, a second shell reads the flags, in which the prefix's space is escaped.
    script = 'eval "g++ -shared -fPIC $(pkg-config --cflags --libs mesh) square.cpp -o square.so"'
    user.run("sh", "-c", script, **found)
    assert result_of(user, "square.so", 9) == 81
    version = user.output("pkg-config", "--modversion", "mesh", **found)
    assert user.output("mesh", "--version") == f"mesh {version}"


def test_the_installed_sources_of_the_examples_build(user, prefix):
    sources = prefix / "share/mesh/examples/src"
    user.run("cmake", "-G", "Ninja", "-S", sources, "-B", "out", "-DMESH_CUDA_ARCHITECTURES=75")
    user.run("cmake", "--build", "out", "--target", "collatz", "collatz_fatbin")
    assert result_of(user, "out/collatz.so", 27) == 111
    if "MESH_NVCC:FILEPATH=/" in (user.home / "out/CMakeCache.txt").read_text():
        assert (user.home / "out/collatz.fatbin").exists() == (
            BUILD / "examples/collatz.fatbin"
        ).exists()


def test_pip_installs_the_python_package_from_there(user, prefix):
    before = files_in(prefix)
    offline = "--no-index", "--no-deps", "--no-build-isolation"
    package = prefix / "share/mesh/python"
    user.run("python3", "-m", "pip", "install", *offline, "--target", "site", package)
    where = user.output("python3", "-c", "import mesh; print(mesh.__file__)", PYTHONPATH="site")
    assert where == f"{user.home}/site/mesh/__init__.py\n"
    assert files_in(prefix) == before


def test_every_command_has_a_man_page_with_all_its_options(user, prefix):
    def commands_of(*words):
        listed = re.findall(r"^  ([a-z-]+) +[A-Z]", user.output(*words, "--help"), re.MULTILINE)
        return [[*words, name] for name in listed]

    commands = [*commands_of("mesh"), *commands_of("mesh", "trace")]
    assert ["mesh", "run"] in commands and ["mesh", "trace", "show"] in commands
    for words in [["mesh"], ["mesh-node"], ["mesh-sim"], *commands]:
        page = prefix / "share/man/man1" / f"{'-'.join(words)}.1"
        shown = run("groff", "-t", "-man", "-Tutf8", "-ww", "-P-cbou", page)
        assert shown.stderr == "", page
        options = set(re.findall(r"--[a-z][a-z-]*", user.output(*words, "--help")))
        assert options <= set(re.findall(r"--[a-z][a-z-]*", shown.stdout)), page
    shown = user.run("man", "--warnings", "mesh", "run")
    assert "mesh run --each-line files.txt -- gzip -k {}" in shown.stdout
    assert shown.stderr == ""


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_units_which_name_the_prefix():
    with open_folder() as folder:
        prefix = folder / "100% odd"
        install(prefix)
        env = {"PATH": f"{prefix}/bin:/usr/bin", "HOME": folder, "XDG_RUNTIME_DIR": folder}
        for manager in "system", "user":
            unit = prefix / f"lib/systemd/{manager}/mesh-node.service"
            verify = "systemd-analyze", f"--{manager}", "verify", unit
            assert "mesh-node" not in run(*verify, env=env).stderr
            assert {"Delegate=yes", "KillMode=mixed"} <= set(unit.read_text().splitlines())
        (prefix / "bin/mesh-node").unlink()
        assert f"{prefix}/bin/mesh-node is not executable" in run(*verify, code=1, env=env).stderr
