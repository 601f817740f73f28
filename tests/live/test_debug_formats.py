"""Names from each form that debug information comes in, and a note where it cannot be read."""

import lzma
import os
import struct
import subprocess

import pytest
from harness import ROOT, fixture, line_of
from test_hostile import sections
from test_named_files import NO_RIGHTS, NOBODY, TOO_LARGE, change_section

SOURCE = ROOT / "tests/fixtures/two_units.cc"
DAMAGED = "is damaged or in an unknown format; install or build it again"
SHF_COMPRESSED = 0x800
ELFCOMPRESS_ZSTD = 2


def build(lab, *flags, compiler="g++", name="app"):
    for unit in ("ROWS", "CELLS"):
        lab.run(compiler, "-O2", "-g", *flags, f"-D{unit}", "-c", "-o", f"{unit}.o", SOURCE)
    lab.run(compiler, "-o", name, "ROWS.o", "CELLS.o")


def trace(lab, *flags):
    return lab.trace(["./app"], *flags)


def stack_of(run, size):
    (site,) = [site for site in run.dump.process["sites"] if site["live_bytes"] == size]
    frames = [run.dump.frames[index] for index in site["stack"]]
    return [((frame["function"] or "").split("(")[0], frame["line"]) for frame in frames]


def assert_all_names(run):
    def at(marker):
        return line_of(SOURCE.name, marker)

    for size, caller in ((10000, "load_table"), (2000, "load_cells")):
        assert stack_of(run, size)[:2] == [
            ("table::Rows::make_row", at("make_row")),
            (caller, at(caller)),
        ]
    assert "11.7 KiB  table::Rows::make_row" in run.report
    assert run.dump.process["notes"] == []


def assert_noted(run, note):
    """What is named is still right."""
    assert run.dump.process["notes"] == [f"names in app are missing: {note}"]
    assert note in " ".join(run.report.split())
    assert stack_of(run, 10000)[0][0] in ("", "load_table")


def content_of(path, section):
    offset, size = sections(path)[section]
    return path.read_bytes()[offset : offset + size]


def compress(lab, name):
    lab.run("objcopy", "--compress-debug-sections=zstd", name)
    assert "ZSTD" in subprocess.check_output(["readelf", "-tW", lab.folder / name], text=True)


def pack(lab, name="app.dwp"):
    units = sorted(lab.folder.glob("*.dwo"))
    # llvm-dwp 14 never ends on some of gcc's DWARF 5.
    lab.run("timeout", 60, "llvm-dwp", "-o", name, *units)
    for unit in units:
        unit.unlink()
    return lab.folder / name


def build_packed(lab, *flags, compiler="clang++"):
    build(lab, "-gsplit-dwarf", *flags, compiler=compiler)
    return pack(lab)


def separate(lab, debug_file="app.dbg"):
    lab.run("objcopy", "--only-keep-debug", "app", debug_file)
    lab.run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", "app")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("version", [4, 5])
def test_a_package_of_split_units(lab, compiler, version):
    build_packed(lab, f"-gdwarf-{version}", compiler=compiler)
    assert_all_names(trace(lab))


@pytest.mark.parametrize("name", ["app.dwp", "app.dbg.dwp"])
def test_a_package_for_a_separate_debug_file(lab, name):
    build_packed(lab).rename(lab.folder / name)
    separate(lab)
    assert_all_names(trace(lab))


def test_a_package_from_rustc(lab):
    source = ROOT / "tests/fixtures/names.rs"
    lab.run("rustc", "-O", "-g", "-Csplit-debuginfo=packed", "-o", "app", source)
    dump = trace(lab).dump
    assert dump.total("live_bytes", line=("names.rs", "buffer")) == 500000
    assert dump.process["notes"] == []


def test_a_package_that_cannot_serve_is_noted(lab):
    package = build_packed(lab, "-DRows=Cows")
    package.chmod(0o600)
    assert_noted(trace(lab, *NOBODY), f"{package} {NO_RIGHTS}")
    build(lab, "-gsplit-dwarf", compiler="clang++")
    assert_all_names(trace(lab))
    pack(lab, "elsewhere")
    advice = "pack this build's .dwo files again, with llvm-dwp if they are DWARF 5"
    assert_noted(trace(lab), f"{package} lacks a unit; {advice}")
    os.truncate(package, 1 << 30)
    assert_noted(trace(lab), f"{package} {TOO_LARGE}")


@pytest.mark.parametrize("section", [".debug_cu_index", ".debug_info.dwo", ".debug_str.dwo"])
def test_a_package_with_a_part_cut_short_is_noted(lab, section):
    package = build_packed(lab)
    change_section(package, section, 20, content_of(package, section)[:20])
    assert_noted(trace(lab), f"{package} {DAMAGED}")


def test_a_split_unit_that_is_missing_or_stale_is_noted(lab):
    build(lab, "-gsplit-dwarf")
    build(lab, "-gsplit-dwarf", "-DRows=Cows", name="other")
    (lab.folder / "CELLS.dwo").unlink()
    (lab.folder / "ROWS.dwo").rename(lab.folder / "stale")
    (note,) = trace(lab).dump.process["notes"]
    assert note.endswith(".dwo was not found; put it back, or app.dwp beside app")

    for name in ("ROWS.dwo", "CELLS.dwo"):
        (lab.folder / name).symlink_to("stale")
    (note,) = trace(lab).dump.process["notes"]
    assert note.endswith(".dwo does not match; put back the one of this build of app")


def test_zstd_in_the_program_and_in_its_debug_file(lab):
    build(lab)
    compress(lab, "app")
    assert_all_names(trace(lab))
    separate(lab)
    compress(lab, "app.dbg")
    assert_all_names(trace(lab))


def test_zstd_in_split_units_that_have_moved(lab):
    build(lab, "-gsplit-dwarf", f"-fdebug-prefix-map={lab.folder}=/nowhere")
    for name in ("app", "ROWS.dwo", "CELLS.dwo"):
        compress(lab, name)
    assert_all_names(trace(lab))


def test_zstd_in_a_package(lab):
    compress(lab, build_packed(lab))
    assert_all_names(trace(lab))


def test_zstd_in_call_frames(lab):
    build(lab, "-fno-asynchronous-unwind-tables", "-fno-exceptions")
    compress(lab, "app")
    run = trace(lab)
    assert_all_names(run)
    assert stack_of(run, 10000)[-1][0] == "_start"


@pytest.mark.parametrize(
    "kind, size_change, reason",
    [
        (ELFCOMPRESS_ZSTD, 1 << 30, TOO_LARGE),
        (ELFCOMPRESS_ZSTD, -1, DAMAGED),
        (ELFCOMPRESS_ZSTD, 1, DAMAGED),
        (99, 0, DAMAGED),
    ],
)
def test_a_section_that_cannot_be_inflated_is_noted(lab, kind, size_change, reason):
    build(lab)
    compress(lab, "app")
    program = lab.folder / "app"
    content = bytearray(content_of(program, ".debug_info"))
    (size,) = struct.unpack_from("<Q", content, 8)
    struct.pack_into("<IIQ", content, 0, kind, 0, size + size_change)
    change_section(program, ".debug_info", len(content), content, flags=SHF_COMPRESSED)
    assert_noted(trace(lab), f"{program} {reason}")


def build_supplemented(lab, style, *flags, link="shared"):
    build(lab, *flags)
    build(lab, *flags, name="twin")
    lab.run("dwz", *style, "-m", "shared", "-M", link, "app", "twin")
    assert (".debug_sup" if style else ".gnu_debugaltlink") in sections(lab.folder / "app")
    assert b"make_row" in content_of(lab.folder / "shared", ".debug_str")
    return lab.folder / "shared"


each_style = pytest.mark.parametrize("style", [[], ["--dwarf-5"]], ids=["gnu", "standard"])


@each_style
def test_a_supplementary_file(lab, style):
    shared = build_supplemented(lab, style)
    assert_all_names(trace(lab))
    compress(lab, "app")
    compress(lab, "shared")
    assert_all_names(trace(lab))
    shared.chmod(0o600)
    assert_noted(trace(lab, *NOBODY), f"{shared} {NO_RIGHTS}")


@each_style
def test_a_supplementary_file_is_sought_from_the_debug_file(lab, style):
    shared = build_supplemented(lab, style, link="inner/shared")
    (lab.folder / "store/inner").mkdir(parents=True)
    shared.rename(lab.folder / "store/inner/shared")
    separate(lab, "store/app.dbg")
    (lab.folder / "app.dbg").symlink_to("store/app.dbg")
    assert_all_names(trace(lab))


@each_style
def test_a_supplementary_file_of_another_build_gives_no_names(lab, style):
    build_supplemented(lab, style, "-DRows=Cows").rename(lab.folder / "stale")
    shared = build_supplemented(lab, style)
    cause = "was not found, or is from another build; install the one of this build"
    shared.unlink()
    assert_noted(trace(lab), f"its supplementary file shared {cause}")
    shared.symlink_to("stale")
    assert_noted(trace(lab), f"its supplementary file shared {cause}")


def test_a_supplementary_file_with_strings_alone(lab):
    """dwz leaves the entries where they are if sharing them would save nothing."""
    (lab.folder / "app.c").write_text(
        "#include <stdlib.h>\n"
        "void *volatile kept; static void make_row(void) { kept = malloc(99); }\n"
        "int main(void) { make_row(); kept = 0; }\n"
    )
    lab.run("cc", "-O2", "-g1", "-o", "app", "app.c")
    lab.run("cp", "app", "twin")
    lab.run("dwz", "-m", "shared", "app", "twin")
    assert ".debug_info" not in sections(lab.folder / "shared")
    assert b"make_row" in content_of(lab.folder / "shared", ".debug_str")
    run = trace(lab)
    assert stack_of(run, 99)[:2] == [("make_row", 2), ("main", 3)]
    assert run.dump.process["notes"] == []


def add_mini(lab, pack_symbols=lzma.compress):
    lab.run("objcopy", "--only-keep-debug", "app", "symbols")
    lab.run("objcopy", "--strip-debug", "symbols")
    (lab.folder / "packed").write_bytes(pack_symbols((lab.folder / "symbols").read_bytes()))
    lab.run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=packed", "app")


def test_mini_debug_info(lab):
    build(lab)
    add_mini(lab)
    run = trace(lab)
    assert stack_of(run, 10000)[:2] == [("load_table", None), ("main", None)]
    assert run.dump.process["notes"] == []


@pytest.mark.parametrize(
    "pack_symbols, reason",
    [
        (lambda plain: lzma.compress(plain)[:-20], DAMAGED),
        (lambda plain: lzma.compress(plain[1:]), DAMAGED),
        (lambda plain: plain, DAMAGED),
        (lambda plain: lzma.compress(plain.ljust(64 << 20, b"\0"), preset=0), TOO_LARGE),
    ],
    ids=["cut", "not-elf", "not-xz", "huge"],
)
def test_mini_debug_info_that_cannot_be_read_is_noted(lab, pack_symbols, reason):
    build(lab)
    add_mini(lab, pack_symbols)
    assert_noted(trace(lab), f"its MiniDebugInfo (.gnu_debugdata) {reason}")


def test_a_very_long_name(lab):
    namespace = "long" * 500
    build(lab, f"-Dtable={namespace}")
    assert stack_of(trace(lab), 10000)[0][0] == f"{namespace}::Rows::make_row"


def test_an_allocator_is_found_by_mini_debug_info(lab):
    lab.run("cp", *fixture("leaks-static"), "app")
    add_mini(lab)
    dump = lab.trace(["./app", "leaks"]).dump
    assert dump.total("live_bytes", "leak_some") == 2 * 303737
