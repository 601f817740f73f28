"""Debian's own programs have no bad frees, and lose what memcheck sees them lose."""

import re

import pytest
from harness import ROOT, scanned_bytes
from test_real_programs import VALGRIND

pytestmark = pytest.mark.sources("uprobes", "nobody")

# At its usual low addresses, memcheck takes ordinary numbers for pointers.
MEMCHECK = [*VALGRIND, "--leak-check=full", "--trace-children=yes", "--aspace-minaddr=0x200000000"]

COMMANDS = r"""
    ls -lR /etc/apt
    sort --parallel=2 -S 1M -u numbers
    cp -a /etc/apt copy
    du -sh /usr/share/doc
    date -d tomorrow
    id nobody
    stat /etc/passwd
    tail -n 100 numbers
    sha256sum numbers
    grep -rEc (a|b)+c /etc/apt
    sed -E s/(1+)2/\1/g input.c
    awk {seen[$1]++} input.c
    find /etc -name *.conf
    diff input.c input.s
    tar -czf archive.tgz /etc/apt
    gzip -k numbers
    xz -T2 -k numbers
    bash script.sh
    dash script.sh
    perl -MPOSIX -e %h=map{$_,[$_]}1..100
    python3 -c __import__("json").dumps([1])
    make -n -f /dev/null input
    as -o input.o input.s
    ld -shared -o libinput.so object.o
    nm -D /usr/bin/make
    objdump -d object.o
    readelf -a /usr/bin/make
    ar rcs libinput.a object.o
    dpkg-query -W
    apt-config dump
    getent passwd root
    iconv -f latin1 -t utf-7 input.c
""".strip().splitlines()

SCRIPT = """
for word in one two three; do
    length=$(echo "$word" | wc -c)
    (echo "$length" >/dev/null)
done
"""


def memchecks_bytes(report):
    figures = re.findall(r"(?:definitely|indirectly) lost: ([\d,]+)", report)
    return sum(int(figure.replace(",", "")) for figure in figures)


def prepare(lab):
    (lab.folder / "numbers").write_text("".join(f"{n * 7919 % 10007}\n" for n in range(30000)))
    (lab.folder / "script.sh").write_text(SCRIPT)
    lab.run("cp", ROOT / "docs/examples/leaky.c", "input.c")
    lab.run("cc", "-S", "-fPIC", "input.c")
    lab.run("cc", "-c", "-o", "object.o", "input.s")
    lab.environment = {"PATH": "/usr/bin", "LANG": "C.UTF-8", "LD_PRELOAD": ""}
    lab.environment["PERL_HASH_SEED"] = "0"
    return set(lab.folder.iterdir())


@pytest.mark.parametrize(
    "command", [line.split() for line in COMMANDS], ids=lambda command: command[0]
)
def test_a_stock_program(lab, command):
    inputs = prepare(lab)
    reference = lab.start([*MEMCHECK, *command]).finish()
    lab.run("rm", "-rf", *(set(lab.folder.iterdir()) - inputs))
    dump = lab.trace(command, status=reference.returncode).dump

    notes = [note for each in dump.processes for note in each["notes"]]
    assert dump.findings == [] and all("Python's small objects" in note for note in notes)
    found = [scanned_bytes(each) for each in dump.processes if each["heap"]["scan"]]
    ours = sum(each["lost"] + each["indirect"] for each in found)
    theirs = memchecks_bytes(reference.report)
    print(f"{command[0]}: memtrace {ours}, memcheck {theirs}")
    assert found and 0.95 * theirs <= ours <= theirs
