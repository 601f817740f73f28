"""make install, make deb and make tarball, from a clone, and what they leave once that is gone."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import MEMTRACE, ROOT, fixture

SUBCOMMANDS = ["", "top", "inspect", "report", "diff", "daemon", "doctor"]
PACKAGING = ROOT / "packaging"


def output_of(*command, **options):
    run = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def options_of(subcommand):
    text = output_of(MEMTRACE, *subcommand.split(), "--help")
    heads = re.findall(r"^ {2,6}(-.*?)(?:  |$)", text, re.M)
    return {name for head in heads for name in re.findall(r"(?:^|, )(--[a-z-]+)", head)}


def complete_in_bash(line):
    script = f"""source {PACKAGING}/completion.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _memtrace; echo "${{COMPREPLY[@]}}" """
    return set(output_of("bash", "-c", script, "bash", *line.split(" ")).split())


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_every_option_is_in_the_manual_and_the_completions(subcommand):
    options = options_of(subcommand)
    page = (PACKAGING / "memtrace.1").read_text().replace("\\-", "-")
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    assert complete_in_bash(f"memtrace {subcommand} --".replace("  ", " ")) == options
    for text in (page, manual, (PACKAGING / "completion.zsh").read_text()):
        assert not options - set(re.findall(r"--[a-z-]+", text))


def test_bash_completes_values():
    assert complete_in_bash("memtrace d") == {"diff", "daemon", "doctor"}
    assert complete_in_bash("memtrace report --sort l") == {"live", "lost"}
    assert complete_in_bash("memtrace report --format = h") == {"html"}
    assert complete_in_bash("memtrace -d ") == set()
    assert "sqlite3" in complete_in_bash("memtrace -- sqli")


def test_zsh_completes(desk, terminal):
    shutil.copy(PACKAGING / "completion.zsh", desk.folder / "_memtrace")
    terminal.press("PS1='zsh> ' zsh -f", "Enter")
    terminal.press("fpath+=$PWD; autoload compinit; compinit -u -D; echo loaded $?", "Enter")
    terminal.expect("^loaded 0")
    for typed, whole in [
        ("dae", "daemon"),
        ("daemon --win", "daemon --window="),
        ("report --sort=tem", "report --sort=temporary"),
        ("--all --max-o", "--all --max-overhead="),
        ("-- sqlit", "-- sqlite3"),
    ]:
        terminal.press("C-u", f"memtrace {typed}", "Tab")
        terminal.expect(f"memtrace {whole}")


@pytest.fixture(scope="module")
def installed():
    """A prefix and the packages, made by a clone of the working tree that is then removed."""
    with tempfile.TemporaryDirectory(prefix="memtrace-install-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        origin, clone = folder / "origin", folder / "clone"
        listing = ["git", "-c", f"safe.directory={ROOT}", "ls-files", "-co", "--exclude-standard"]
        for path in output_of(*listing, cwd=ROOT).splitlines():
            if (ROOT / path).exists():
                (origin / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / path, origin / path)
        git = ["git", "-C", origin, "-c", "user.name=memtrace tests", "-c", "user.email=t@m.test"]
        for step in (["init"], ["add", "."], ["commit", "-m", "Everything"]):
            output_of(*git, *step)
        output_of("git", "clone", origin.as_uri(), clone)
        make = ["make", "-C", clone, "-j2", "install", "deb", "tarball", f"PREFIX={folder}/prefix"]
        output_of(*make, "CFLAGS=-O0", env={**os.environ, "MAKEFLAGS": ""})
        (package,) = clone.glob("build/*.deb")
        package.rename(folder / "memtrace.deb")
        (tarball,) = clone.glob("build/*.tar.gz")
        tarball.rename(folder / "memtrace.tar.gz")
        shutil.rmtree(clone)
        shutil.rmtree(origin)
        yield folder


def check_that_it_traces_and_samples(lab, memtrace):
    target = fixture("service", "serve")
    for flags, sampler in [([], None), (["--sample=4K"], "gate")]:
        run = lab.start([*memtrace, "-o", "dump.json", *flags, "--", *target]).finish(stdin=b"\n")
        assert run.returncode == 0 and "cache_page" in run.report, run.report
        assert run.dump.process.get("sampler") == sampler


def check_the_tarball(lab, tarball):
    root = lab.folder / "root"
    for folder in ("bin", "proc", "sys", "dev", "tmp"):
        (root / folder).mkdir(parents=True)
    for file in (tarball, ROOT / "tests/tarball/check.sh", *fixture("sampled-static")):
        shutil.copy(file, root)
    shutil.copy("/bin/busybox", root / "bin")
    script = """for part in proc sys dev; do mount --rbind /$part root/$part; done
        chroot root /bin/busybox --install -s /bin
        PATH=/bin exec /usr/sbin/chroot root /check.sh /memtrace.tar.gz /sampled-static"""
    run = lab.start(["unshare", "-m", "sh", "-ec", script]).finish()
    assert run.returncode == 0, run.output + run.report

    names = {Path(name).name for name in output_of("tar", "-tf", tarball).split()}
    assert {"libc6", "libiberty-dev", "LGPL-2.1", "README"} <= names


def test_it_works_from_a_clone_and_from_the_packages(lab, installed):
    prefix = installed / "prefix"
    check_that_it_traces_and_samples(lab, [prefix / "bin/memtrace"])
    unit = (prefix / "lib/systemd/system/memtrace.service").read_text()
    assert f"ExecStart={prefix}/bin/memtrace daemon" in unit
    page = prefix / "share/man/man1/memtrace.1"
    assert not subprocess.run(["man", "--warnings", "-l", page], capture_output=True).stderr

    # dpkg installs it for real, under overlays that only this mount namespace has.
    script = f"""set -e; mount -t tmpfs none changes
        for part in usr etc var; do mkdir changes/$part changes/$part-work
            mount -t overlay -o lowerdir=/$part,upperdir=changes/$part,workdir=changes/$part-work \\
                none /$part
        done
        dpkg --no-triggers -i {installed}/memtrace.deb >&2
        test -e /usr/lib/systemd/system/memtrace.service -a -e /usr/include/memtrace.h
        test -z "$(LD_PRELOAD=libmemtrace-gate.so /bin/true 2>&1)"
        exec /usr/bin/memtrace "$@" """
    (lab.folder / "changes").mkdir()
    check_that_it_traces_and_samples(lab, ["unshare", "-m", "sh", "-c", script, "sh"])
    output_of("lintian", "--fail-on", "error", installed / "memtrace.deb")
    check_the_tarball(lab, installed / "memtrace.tar.gz")
