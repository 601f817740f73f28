"""When and where the dump is written."""

import gzip
import os
import pwd
import shutil
import signal
import stat

import pytest
from harness import FIXTURES, MEMTRACE, ROOT, Dump, fixture, read_line

SPIKE = fixture("heap", "spike")


@pytest.mark.parametrize(
    "how, status, ended",
    [
        ("exit", 7, {"code": 7}),
        (11, 139, {"signal": 11}),
        (9, 137, {"signal": 9}),
    ],
)
def test_dump_however_the_command_dies(lab, how, status, ended):
    process = lab.trace(fixture("heap", "dies", how), status=status).dump.process
    assert (process["ended"], process["heap"]["live_bytes"]) == (ended, 4321)
    assert process["command"] == fixture("heap", "dies", how)
    assert process["rss_bytes"] > 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, "duration", "end"])
def test_dump_after_attaching(lab, how):
    target = lab.start_ready(fixture("heap", "server"))
    tracer = lab.attach(target.pid, *(["-d", "1500ms"] if how == "duration" else []))
    target.step()
    if how == "end":
        target.kill()
    assert tracer.finish(how if isinstance(how, int) else None).returncode == 0
    assert tracer.dump.process["heap"]["live_bytes"] == 1000
    assert tracer.dump.process["ended"] == ({"signal": 9} if how == "end" else None)


def test_sigusr1_writes_numbered_dumps_and_goes_on(lab):
    target = lab.start_ready(fixture("heap", "server"))
    tracer = lab.attach(target.pid)
    for number in (1, 2):
        target.step()
        tracer.send_signal(signal.SIGUSR1)
        assert read_line(tracer.stderr) == f"memtrace: wrote dump.{number}.json\n"
        assert lab.dump(f"dump.{number}.json").process["heap"]["live_bytes"] == number * 1000
    target.step()
    assert tracer.finish(signal.SIGINT).dump.process["heap"]["live_bytes"] == 3000


def test_duration_lets_a_command_run_on(lab):
    run = lab.launch(fixture("heap", "server"), "-d", "0.3")
    run.expect("ready")
    while "wrote dump.json" not in read_line(run.stderr):
        pass
    assert run.dump.process["ended"] is None
    run.step()
    assert run.finish().returncode == 0
    assert (run.dump.process["ended"], run.dump.process["heap"]["live_bytes"]) == ({"code": 0}, 77)


def test_default_name_and_nothing_else_is_left(lab):
    run = lab.memtrace("--", *SPIKE)
    pid = run.wait_for_tracing()
    run.finish()
    assert os.listdir(lab.folder) == [f"memtrace.heap.{pid}.json"]


def test_a_file_is_replaced_in_one_step(lab):
    path = lab.folder / "dump.json"
    path.write_text("older")
    path.chmod(0o600)
    with path.open() as reader:
        run = lab.launch(fixture("heap", "server"))
        run.expect("ready")
        assert path.read_text() == "older"
        assert run.finish().dump.process["comm"] == "heap"
        assert reader.read() == "older"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize("path", ["-", "/dev/stdout"])
def test_dump_to_stdout(lab, path):
    assert Dump(lab.memtrace("-o", path, "--", *SPIKE).finish().output).document["version"] == 1


def test_dump_to_null_fifo_gzip_and_link(lab):
    assert lab.memtrace("-o", "/dev/null", "--", *SPIKE).finish().returncode == 0
    assert stat.S_ISCHR(os.stat("/dev/null").st_mode)

    os.mkfifo(lab.folder / "fifo")
    run = lab.memtrace("-o", "fifo", "--", *SPIKE)
    run.wait_for_tracing()
    assert lab.dump("fifo").document["peak_bytes"] == 5001000
    assert run.finish().returncode == 0

    lab.memtrace("-o", "d.json.gz", "--", *SPIKE).finish()
    assert Dump(gzip.decompress((lab.folder / "d.json.gz").read_bytes())).process["comm"] == "heap"

    (lab.folder / "link").symlink_to("real.json")
    lab.memtrace("-o", "link", "--", *SPIKE).finish()
    assert (lab.folder / "link").is_symlink() and lab.dump("real.json").process["comm"] == "heap"


def test_a_disk_that_fills_during_the_run_loses_nothing(lab):
    (lab.folder / "small").mkdir()
    lab.environment["TMPDIR"] = str(lab.folder)
    script = 'mount -t tmpfs -o size=64k none small && exec "$@"'
    filler = ["dd", "if=/dev/zero", "of=small/filler", "status=none"]
    command = [MEMTRACE, "-o", "small/dump.json", "--", *filler]
    run = lab.start(["unshare", "-m", "sh", "-c", script, "sh", *command]).finish()
    (spare,) = lab.folder.glob("memtrace.dd.*.json")
    assert run.returncode == 125 and "LIVE AT EXIT" in run.report
    assert f"The dump is in {spare} instead" in run.report
    assert lab.dump(spare.name).process["comm"] == "dd"


def test_under_sudo_the_invoking_user_runs_the_command_and_owns_the_dump(lab):
    user = pwd.getpwnam("nobody")
    lab.environment.update(SUDO_UID=str(user.pw_uid), SUDO_GID=str(user.pw_gid))
    assert lab.trace(["id", "-u"]).output == f"{user.pw_uid}\n"
    assert (lab.folder / "dump.json").stat().st_uid == user.pw_uid
    assert lab.trace(["id", "-G"]).output == f"{user.pw_gid}\n"
    assert lab.trace(["id", "-u"], "--user", "root").output == "0\n"


def keys_and_types(value):
    if isinstance(value, dict):
        return {key: keys_and_types(member) for key, member in value.items()}
    return keys_and_types(value[0]) if isinstance(value, list) and value else type(value)


def assert_extends(new, old):
    if isinstance(old, dict):
        for key in old:
            assert_extends(new[key], old[key])
    else:
        assert new == old or type(None) in (new, old)


def test_dump_keeps_every_key_of_the_version_1_sample(lab):
    shutil.copy(FIXTURES / "bad_frees", lab.folder)
    dump = lab.trace(["./bad_frees", "twice"], status=134).dump
    sample = Dump((ROOT / "tests/samples/dump-v1.json").read_text())
    assert_extends(keys_and_types(dump.document), keys_and_types(sample.document))
