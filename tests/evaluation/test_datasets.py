import base64
import csv
import json
import pickle
import zlib

import pyarrow
import pyarrow.parquet
import pytest

from helpers import ROOT, read_rows, write_rows
from think_twice.evaluation.datasets import sources as datasets

ROWS = [
    {"id": "025", "question": 'Café, "two"\nlines?', "answer": "025"},
    {"id": "b", "question": "R", "answer": "0.5"},
]
CSV = 'id,question,answer\n025,"Café, ""two""\nlines?",025\nb,R,0.5\n'
CASES = json.dumps([{"input": "1\n", "output": "1\n", "testtype": "stdin"}])


@pytest.fixture
def load(command, wire, tmp_path):
    """The questions that `eval` makes of a dataset, or its complaint."""

    def run(spec, *flags):
        wire.play(lambda _: "No idea.")
        result = command("eval", spec, "--out", tmp_path / "run", "--rounds", 1, *wire.flags, *flags)
        assert result.returncode == 0 or not wire.requests
        return result.stderr if result.returncode else read_rows(tmp_path / "run/questions.jsonl")

    return run


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def parquet(rows):
    buffer = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), buffer)
    return buffer.getvalue().to_pybytes()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", CSV),
        ("q.CSV", CSV.replace("\n", "\r\n").encode("utf-8-sig")),
        ("q.csv", CSV.encode("utf-16")),
        ("q.csv", CSV.encode("cp1252")),
        ("q.csv", "My quiz,,\n,,\n" + CSV.replace("question,answer", " Problem , ANSWER") + ",,\n\n"),
        ("q.csv", 'sep=;\nid;question;answer\n025;"Café, ""two""\nlines?";025\nb;R;0,5\n'),
        ("q.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS))),
        ("q.json", json.dumps(ROWS, indent=2).replace('"0.5"', "0.5")),
        ("q.json", json.dumps({"questions": ROWS})),
        ("q.json", "\n".join(map(json.dumps, ROWS))),
        ("q.parquet", parquet(ROWS)),
    ],
    ids=range(11),
)
def test_files_as_people_save_them(load, tmp_path, name, content):
    found = load(saved(tmp_path, name, content))
    assert [(each["id"], each["kind"], each["answer"]) for each in found] == [
        ("025", "math", "025"),
        ("b", "math", "0.5"),
    ]
    assert found[0]["prompt"].startswith(ROWS[0]["question"] + "\nPlease reason")


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("q.csv", CSV + "c,S,\n", "line 5: no `answer`"),
        ("q.csv", CSV + "b,S,1\n", "line 5: the id 'b' is also at"),
        ("q.csv", CSV + "c,S, or T,1\n", "line 5: more cells"),
        ("q.csv", CSV + 'c,"S,1\nd,T,2\n', "line 5: a quoted cell"),
        ("q.csv", CSV + "c,S,#DIV/0!\n", "spreadsheet error"),
        ("q.csv", "question;answer\nQ;1,234\n", "decimal or thousands"),
        ("q.csv", "a,b\n1,2\n", "no header row"),
        ("q.csv", "question,answer\n", "no questions"),
        ("q.csv", "question,answer\nWhere?,Paris\n", "Pass --kind"),
        ("q.csv", "question,answer\nWhen?,2024-01-05\n", "Pass --kind"),
        ("q.csv", "question,A,B,answer\nWhich?,x,y,C\n", "line 2: the answer must be a letter from A to B"),
        ("q.jsonl", json.dumps(ROWS[0]) + "\n{oops\n", "line 2: not valid JSON"),
        ("q.jsonl", '{"question": "Q", "answer": [1]}', "must be text"),
        ("q.jsonl", '{"question": "Q", "tests": []}', "needs `tests`"),
        ("q.parquet", "not Parquet", "Cannot read"),
        ("q.xlsx", "", "Save it as"),
    ],
)
def test_a_bad_row_is_named_before_any_token_is_spent(load, tmp_path, name, content, complaint):
    assert complaint in load(saved(tmp_path, name, content))


@pytest.mark.parametrize(
    "row",
    [
        {"question": "Which?\nA) x\nB) y", "answer": "(b)"},
        {"question": "Which?", "choices": ["x", "y"], "answer": "y"},
        {"question": "Which?", "A": "x", "B": "y", "answer": "B"},
    ],
)
def test_choices(load, tmp_path, row):
    (found,) = load(write_rows(tmp_path / "q.jsonl", [row]))
    assert (found["kind"], found["answer"]) == ("choice", "B")
    assert found["prompt"].endswith("A) x\nB) y")


def test_the_example_set(load):
    assert [each["kind"] for each in load(ROOT / "examples/questions.csv", "--samples", 1)] == ["math"] * 12


def packed(value):
    return base64.b64encode(zlib.compress(pickle.dumps(value))).decode()


def contest(name, date, private=None):
    return {
        "question_id": name,
        "question_content": "Echo.",
        "contest_date": f"{date}T00:00:00",
        "starter_code": "",
        "public_test_cases": CASES,
        "private_test_cases": private or packed(CASES),
        "metadata": "{}",
    }


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Files in the hub's layouts, in place of the download."""
    (tmp_path / "data").mkdir()
    saved(
        tmp_path, "data/train-00000-of-00001.parquet", parquet([{"id": 60, "problem": "P", "answer": "025"}])
    )
    write_rows(
        tmp_path / "test.jsonl", [{"problem": "P", "answer": "\\text{Evelyn}", "unique_id": "test/1.json"}]
    )
    with (tmp_path / "gpqa_diamond.csv").open("w") as file:
        header = ["Question", "Correct Answer", *(f"Incorrect Answer {n}" for n in (1, 2, 3)), "Record ID"]
        csv.writer(file).writerows([header, *(["Q", "right\n", "x", "y", "z", f"r{n}"] for n in range(12))])
    dates = ["2024-07-31", "2024-08-01", "2025-01-31", "2025-02-01"]
    write_rows(tmp_path / "test5.jsonl", [contest(date, date) for date in dates])
    monkeypatch.setattr(datasets, "snapshot_download", lambda *args, **kwargs: tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "flags", "ids", "samples"),
    [
        ("aime2024", [], ["60"], 32),
        ("math500", [], ["test/1.json"], 4),
        ("gpqa-diamond", ["--limit", 1], ["r0"], 8),
        ("livecodebench", ["--no-sandbox"], ["2024-08-01", "2025-01-31"], 8),
    ],
)
def test_benchmarks_by_name(load, hub, wire, name, flags, ids, samples):
    assert [each["id"] for each in load(name, *flags)] == ids
    assert len(wire.requests) == samples * len(ids)


def test_a_copy_in_place_of_the_download_and_other_months(load, hub):
    found = load(f"livecodebench={hub / 'test5.jsonl'}", "--months", "2025-02:2025-04", "--no-sandbox")
    assert [(each["benchmark"], each["id"]) for each in found] == [("livecodebench", "2025-02-01")]


def test_gpqa_options_are_shuffled_the_same_way_every_time(load, hub):
    found = load("gpqa-diamond", "--samples", 1)
    assert all(f"{each['answer']}) right" in each["prompt"] for each in found)
    assert len({each["answer"] for each in found}) > 2
    assert load("gpqa-diamond", "--samples", 1) == found


def test_tests_are_never_unpickled(load, tmp_path):
    class Touches:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    path = write_rows(tmp_path / "q.jsonl", [contest("1", "2024-09-01", packed(Touches()))])
    assert "line 1: cannot read the tests" in load(path)
    assert not (tmp_path / "touched").exists()


def test_code_is_refused_without_a_sandbox(load, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "--no-sandbox" in load(write_rows(tmp_path / "q.jsonl", [contest("1", "2024-09-01")]))
