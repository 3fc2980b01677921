"""`--labels` and `--schema`, in `ask`, `batch` and `eval`."""

import csv
import json

import openpyxl
import pyarrow.parquet
import pytest

from eval_runs import number_of, without_report
from helpers import read_rows, write_rows

LABELS = 'label,description\nbilling,"Charges, refunds"\ntier3,Risk of injury\n'
TAGS = {"type": "array", "uniqueItems": True, "items": {"enum": ["a", "b", "c"]}}
FIELDS = {"vendor": {"type": "string"}, "total": {"type": "number"}, "tags": TAGS}
SCHEMA = {"type": "object", "properties": FIELDS, "required": ["total"]}
COMMANDS = {
    "ask": ["ask", "Q"],
    "batch": ["batch", "q.csv", "--out", "out.jsonl"],
    "eval": ["eval", "q.csv", "--out", "run", "--rounds", 1, "--samples", 1],
}


@pytest.fixture
def run(command, wire, tmp_path, monkeypatch):
    """Runs a command with one file of labels or one schema, on a server that always gives `reply`."""
    monkeypatch.chdir(tmp_path)

    def with_file(name, flag, file, content, reply="", right="billing", *flags):
        with (tmp_path / "q.csv").open("w") as questions:
            csv.writer(questions).writerows([["question", "answer"], ["Q", right]])
        (tmp_path / file).write_bytes(content.encode() if isinstance(content, str) else content)
        wire.play(lambda _: reply)
        if name != "eval":
            return command(*COMMANDS[name], flag, file, *flags, *wire.flags)
        with without_report():
            return command(*COMMANDS[name], flag, file, *flags, *wire.flags)

    return with_file


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_shows_the_model_the_descriptions(run, wire, name):
    result = run(name, "--labels", "labels.csv", LABELS, "Label: billing")
    assert result.returncode == 0, result.stderr
    assert any("- billing: Charges, refunds\n- tier3: Risk of injury\n" in each for each in wire.prompts)
    assert name == "ask" or "  | - tier3: Risk of injury" in result.stderr


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("labels.csv", "Our labels\n\nDescription;LABEL;Owner\nMoney; 1 ;Ann\n;;\n;2;Bo\n".encode("utf-16")),
        ("labels.jsonl", '{"label": 1, "description": "Money"}\n{"label": 2}\n'),
        ("labels.json", '{"1": "Money", "2": null}'),
    ],
    ids=range(3),
)
def test_labels_in_any_table(run, wire, file, content):
    assert run("ask", "--labels", file, content, "Label: 2").stdout == "Label: 2\n"
    assert "- 1: Money\n- 2\n" in wire.prompts[0]


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize(
    ("flag", "content", "cause"),
    [
        ("--labels", "name,meaning\na,x\nb,y\n", "the columns `label` and `description`"),
        ("--labels", "label,meaning\na,x\nb,y\n", "the columns `label` and `description`"),
        ("--labels", "label,description\na,x\n", "two or more labels"),
        ("--labels", "label,description\na,x\n,y\nb,z\n", "line 3: no `label`"),
        ("--labels", "label,description\nBug,x\nbug,y\n", "line 3: the label 'bug' is also at"),
        ("--schema", '{"type": "object",}', "not valid JSON at line 1"),
        ("--schema", "[1]", "must be a JSON Schema"),
        ("--schema", '{"vendor": "Acme", "total": 5}', "an object with `properties`"),
        ("--schema", '{"properties": {"total": {"type": "float"}}}', "at `properties.total.type`"),
        ("--schema", '{"properties": {"total": {}}, "required": ["totl"]}', "requires `totl`"),
        ("--schema", '{"properties": {"total": {"$ref": "#/$defs/Money"}}}', "Money"),
        ("--schema", '{"properties": {"total": {"$ref": "money.json"}}}', "money.json"),
    ],
)
def test_a_bad_file_costs_no_call(run, wire, name, flag, content, cause):
    file = "form.csv" if flag == "--labels" else "form.json"
    result = run(name, flag, file, content)
    assert (result.returncode, wire.requests) == (1, [])
    assert file in result.stderr
    assert cause in result.stderr


def test_a_key_must_be_one_of_the_fields(run, wire):
    result = run("ask", "--schema", "schema.json", json.dumps(SCHEMA), "", "", "--key", "totl")
    assert ("has vendor, total, tags" in result.stderr, wire.requests) == (True, [])


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_sends_the_schema_and_shows_it_to_the_model(run, wire, name):
    result = run(name, "--schema", "schema.json", json.dumps(SCHEMA), '{"total": 5}', '{"total": 5}')
    assert result.returncode == 0, result.stderr
    request = wire.requests[0]
    assert request["response_format"]["json_schema"]["schema"]["properties"] == FIELDS
    assert request["messages"][0]["content"].endswith(json.dumps(SCHEMA))
    assert name != "ask" or json.loads(result.stdout) == {"total": 5}


def test_a_right_answer_must_fit_the_schema(run, wire):
    result = run("eval", "--schema", "schema.json", json.dumps(SCHEMA), "", '{"total": "five"}')
    assert ("line 2: `answer` does not fit the schema: at `total`" in result.stderr, wire.requests) == (
        True,
        [],
    )


@pytest.fixture
def extract(batch, tmp_path):
    """Runs a batch with a schema. Each row has round 1's reply, which a re-ask repeats, and the opinion."""

    def with_replies(pairs, schema=SCHEMA, out="out.jsonl", **cells):
        def script(prompt):
            is_opinion = prompt[-1].response_metadata.get("sample", {}).get("role") == "second_opinion"
            return json.dumps(pairs[number_of(prompt[-1:])][is_opinion])

        write_rows(
            tmp_path / "in.jsonl", [{"question": f"Q{number}", **cells} for number in range(len(pairs))]
        )
        (tmp_path / "schema.json").write_text(json.dumps(schema))
        return batch(script, "in.jsonl", out, "--schema", "schema.json", "--sample", 0)

    return with_replies


def test_each_field_gets_a_column_and_the_rival_has_the_disputed_ones(extract, tmp_path):
    first = {"vendor": "Acme", "total": 5, "tags": ["b", "a"]}
    others = [first | {"tags": ["a", "b", "a"]}, first | {"total": 6, "tags": ["a", "c"]}]
    extract([(first, other) for other in others] + [({"total": 1, "tags": ["a", "a"]},) * 2])
    names = ["vendor", "total", "tags", "check", "rival"]
    assert [[row[name] for name in names] for row in read_rows(tmp_path / "out.jsonl")] == [
        ["Acme", 5, ["b", "a"], None, None],
        ["Acme", 5, ["b", "a"], "split", 'tags: ["a", "c"] | total: 6'],
        [None, 1, ["a"], None, None],
    ]


def test_a_schema_may_be_a_set_of_labels(extract, tmp_path):
    extract([(["b", "a"], ["a", "b"]), ([], ["c"])], TAGS)
    rows = [(row["key"], row["check"], row["rival"]) for row in read_rows(tmp_path / "out.jsonl")]
    assert rows == [('["a","b"]', None, None), ("[]", "split", '["c"]')]


def test_a_reply_that_does_not_fit_is_never_accepted(extract, tmp_path):
    assert extract([({"total": "five"},) * 2]).returncode == 1
    (row,) = read_rows(tmp_path / "out.jsonl")
    assert (row["check"], row["total"]) == ("error", None)
    assert "does not fit the schema: at `total`" in row["error"]


def test_another_schema_is_another_run(extract):
    extract([({"total": 5},) * 2])
    assert (
        "holds another run: its schema is" in extract([({"total": 5},) * 2], SCHEMA | {"required": []}).stderr
    )


def test_fields_are_safe_in_every_format(extract, tmp_path):
    schema = {"properties": {"=name": {}, "lines": {}}}
    pairs = [({"=name": "=1+1", "lines": [{"n": 1}]},) * 2, ({"=name": 5, "lines": {}}, {"=name": "@x"})]
    for out in ("out.csv", "out.xlsx", "out.parquet"):
        assert extract(pairs, schema, out).returncode == 0
    first, second = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (first["'=name"], first["lines"], second["rival"][:7]) == ("'=1+1", '[{"n": 1}]', "'=name:")
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet")["=name"].to_pylist() == ["=1+1", "5"]


def test_fields_that_share_a_name_with_other_columns_are_found_again(extract, command, tmp_path):
    value = {"answer": "a", "total": 5, "decision": "pay"}
    extract([(value, value)], {"properties": {name: {} for name in value}}, total="mine")
    (row,) = read_rows(tmp_path / "out.jsonl")
    assert list(row)[2:] == [
        *("answer", "key", "agreement", "output_tokens", "error", "disputed"),
        *("think_twice_answer", "think_twice_total", "decision"),
        *("sample_number", "check", "rival", "think_twice_decision"),
    ]
    write_rows(tmp_path / "edited.jsonl", [row | {"think_twice_total": 6, "think_twice_decision": "fixed"}])
    assert command("audit", "edited.jsonl", "--out", "final.jsonl").returncode == 0
    assert read_rows(tmp_path / "final.jsonl")[0]["final"] == value | {"total": 6}


def test_a_corrected_field_must_fit_the_batchs_schema(extract, command, tmp_path):
    extract([({"total": 5, "tags": ["a"]},) * 2])
    (row,) = read_rows(tmp_path / "out.jsonl")
    write_rows(tmp_path / "out.jsonl", [row | {"tags": "a, z", "decision": "fixed"}])
    assert "do not fit the schema: at `tags.1`" in command("audit", "out.jsonl").stderr


def test_eval_takes_a_reader(command, by_model, wire, tmp_path):
    source = write_rows(tmp_path / "q.jsonl", [{"question": "Q", "answer": "Paris"}])
    flags = by_model(main="I would say that Paris is the one.", small="Paris")
    with without_report():
        result = command(
            "eval", source, "--out", tmp_path / "run", "--samples", 2, "--reader", "small", *flags
        )
    assert result.returncode == 0, result.stderr
    assert "small" in [each["model"] for each in wire.requests]
