"""Whole projects are built and tested under the gate, with the manual's commands."""

import os

import pytest

C_SOURCE = """#include <stdlib.h>
#include <string.h>
int main(int argc, char **argv)
{
    char *copy = strdup(argv[0]);
    int is_same = strcmp(copy, argv[0]) == 0;
    free(copy);
    return !is_same;
}
"""
RUST_SOURCE = """/// ```
/// assert_eq!(app::sum(), 3);
/// ```
pub fn sum() -> u8 {
    let copy = Box::into_raw(Box::new([1u8, 2]));
    let sum = unsafe { (*copy)[0] + (*copy)[1] };
    unsafe { drop(Box::from_raw(copy)) };
    sum
}

#[test]
fn sums() {
    assert_eq!(sum(), 3);
}
"""
MAKEFILE = """test: build/check
\tfor i in 1 2 3; do build/check || exit; expr $$i + 1; done
build/check: check.c
\tmkdir -p build && $(CC) -g -o $@ $<
"""
CMAKE_LISTS = """cmake_minimum_required(VERSION 3.20)
project(app C)
enable_testing()
add_executable(check check.c)
add_test(NAME check COMMAND check)
"""
CARGO_TOML = '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n'


def check_project(lab, files, command, pattern, release):
    """The first of the files has the allocation in its fifth line."""
    flags = ["-q", "--fail-on", "leak,finding", "--only", pattern]
    source = next(iter(files))
    for name, text in files.items():
        (lab.folder / name).write_text(text)
    assert "memtrace" not in lab.trace(["sh", "-c", command], *flags).report.replace(
        lab.folder.name, ""
    )

    lines = files[source].splitlines(keepends=True)
    (lab.folder / source).write_text("".join(line for line in lines if release not in line))
    lab.trace(["sh", "-c", f"exec 2>&1; {command}"], *flags, status=23)
    first = lab.children[-1].report.splitlines()[:2]
    assert first[0].startswith("FAILED") and f"{source}:5 " in first[1]


@pytest.mark.sources("nobody")
def test_make(lab):
    files = {"check.c": C_SOURCE, "Makefile": MAKEFILE}
    check_project(lab, files, "make -B test", "build/*", "free(")


@pytest.mark.sources("nobody")
def test_ctest(lab):
    files = {"check.c": C_SOURCE, "CMakeLists.txt": CMAKE_LISTS}
    steps = "cmake -B build -DCMAKE_BUILD_TYPE=Debug; cmake --build build; ctest --test-dir build"
    check_project(lab, files, steps, "build/*", "free(")


def test_cargo(lab):
    """Its toolchain may lie in root's home, so this runs as root."""
    (lab.folder / "src").mkdir()
    lab.environment.pop("MAKEFLAGS", None)
    lab.environment["CARGO_TARGET_DIR"] = os.path.join(lab.folder, "target")
    files = {"src/lib.rs": RUST_SOURCE, "Cargo.toml": CARGO_TOML}
    check_project(lab, files, "cargo test --offline", "target/*/deps/*", "drop(")
