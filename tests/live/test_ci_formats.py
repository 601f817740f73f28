"""SARIF and JUnit, as readers that are not ours see them."""

import json
from urllib.parse import unquote

import attr
import pytest
import sarif_om
from harness import ROOT, fixture, line_of
from junitparser import Error, Failure, JUnitXml
from made_dumps import HOSTILE, made_dump, site

MARKUP = [*HOSTILE, "]]><a b='c' d=\"e\">&amp;", "[link](http://x) {0}", "\uffff\x00\x85"]
# The class of sarif_om, which is made from the published schema, for each key with objects.
SARIF_CLASSES = dict(
    runs="Run",
    tool="Tool",
    driver="ToolComponent",
    rules="ReportingDescriptor",
    shortDescription="MultiformatMessageString",
    SRCROOT="ArtifactLocation",
    invocations="Invocation",
    toolExecutionNotifications="Notification",
    results="Result",
    message="Message",
    locations="Location",
    location="Location",
    physicalLocation="PhysicalLocation",
    artifactLocation="ArtifactLocation",
    region="Region",
    logicalLocations="LogicalLocation",
    stacks="Stack",
    frames="StackFrame",
)


def read_sarif(value, kind="SarifLog"):
    """It fails at a key that the schema does not have, and at one that is required and missing."""
    if isinstance(value, list):
        return [read_sarif(each, kind) for each in value]
    if not isinstance(value, dict):
        return value
    members = {key: read_sarif(each, SARIF_CLASSES.get(key)) for key, each in value.items()}
    if not kind:
        return members
    model = getattr(sarif_om, kind)
    names = {field.metadata["schema_property_name"]: field.name for field in attr.fields(model)}
    return model(**{names[key]: each for key, each in members.items()})


def sarif_run(lab, dump, *flags, status=0):
    lab.read("report", dump, "-o", "out.sarif", *flags, status=status)
    (run,) = read_sarif(json.loads((lab.folder / "out.sarif").read_text())).runs
    assert {each.rule_id for each in run.results} <= {each.id for each in run.tool.driver.rules}
    return run


def junit_cases(lab, dump, *flags, status=0):
    lab.read("report", dump, "-o", "out.xml", *flags, status=status)
    (suite,) = JUnitXml.fromfile(str(lab.folder / "out.xml"))
    counts = (suite.tests, suite.failures, suite.errors)
    suite.update_statistics()
    assert counts == (suite.tests, suite.failures, suite.errors)
    return list(suite)


@pytest.fixture
def failing(lab):
    """A dump with a leak and a mismatch, made in the project's folder."""
    commands = [fixture("requests", "ignored_by_header"), fixture("mismatches", "wrong_family")]
    script = "; ".join(" ".join(command) for command in commands)
    dump = lab.folder / "dump.json"
    lab.memtrace("-o", dump, "--skip", "sh", "--", "sh", "-c", script, cwd=ROOT).finish()
    return dump


@pytest.mark.sources("nobody")
def test_sarif_has_the_blamed_line_and_the_stacks(lab, failing):
    run = sarif_run(lab, failing, "--fail-on", "leak", status=23)
    leak, mismatch = run.results
    assert (leak.rule_id, leak.level) == ("leak", "error")
    assert (mismatch.rule_id, mismatch.level) == ("mismatched-free", "warning")
    place = leak.locations[0].physical_location
    assert place.artifact_location.uri == "tests/fixtures/requests.c"
    assert place.region.start_line == line_of("requests.c", "after ignored")
    assert run.original_uri_base_ids["SRCROOT"].uri == ROOT.as_uri() + "/"
    frames = [each.location.logical_locations for each in leak.stacks[0].frames[:2]]
    assert [each[0].fully_qualified_name for each in frames] == ["ignored_by_header", "main"]
    assert [each.message.text for each in mismatch.stacks] == ["allocated at", "freed at"]
    assert run.invocations[0].execution_successful


@pytest.mark.sources("nobody")
def test_junit_has_a_case_for_each_failure_and_each_pass(lab, failing):
    leak, mismatch, peak = junit_cases(lab, failing, "--fail-on", "leak,finding,peak=1G", status=23)
    place = f"requests.c:{line_of('requests.c', 'after ignored')}"
    assert leak.name == f"leak at ignored_by_header ({place})"
    assert isinstance(leak.result[0], Failure) and "500 B" in leak.result[0].message
    assert f"ignored_by_header  tests/fixtures/{place}\n    main" in leak.result[0].text
    assert "is given to free" in mismatch.result[0].message and not peak.result


def test_what_is_not_decided_is_no_pass(desk):
    dump = ROOT / "tests/samples/dump-v1-sampled.json"
    invocation = sarif_run(desk, dump).invocations[0]
    assert not invocation.execution_successful
    assert "cannot be decided" in invocation.tool_execution_notifications[0].message.text
    assert [type(case.result[0]) for case in junit_cases(desk, dump)] == [Error, Error]


@pytest.mark.parametrize("text", MARKUP, ids=range(len(MARKUP)))
def test_markup_stays_text(desk, text):
    document = made_dump([site([text], 100)], comm=text, notes=[text])
    document["frames"][0]["file"] = f"/src/{text}.c"
    (desk.folder / "dump.json").write_text(json.dumps(document))
    flags = ["dump.json", "--fail-on", "peak=1"]
    is_plain = text.isprintable()

    (case,) = junit_cases(desk, *flags, status=23)
    assert not list(case.result[0]._elem) and (not is_plain or text in case.result[0].text)
    (result,) = sarif_run(desk, *flags, status=23).results
    uri = result.locations[0].physical_location.artifact_location.uri
    assert not set(uri) & set("<> \"'#") and (not is_plain or "/src/" + text[:1] in unquote(uri))
    assert result.message.text.isprintable() or "\uffff" in text
    assert "](" not in result.message.text and "{0}" not in result.message.text


@pytest.mark.parametrize("name, is_warned", [("out.yaml", True), ("out.log", False), ("a", False)])
def test_an_ending_of_no_format_does_not_quietly_get_text(desk, name, is_warned):
    run = desk.read("report", ROOT / "tests/samples/dump-v1-scanned.json", "-o", name)
    assert ("names no format" in run.report) == is_warned
    assert (desk.folder / name).read_text().startswith("Coverage")
