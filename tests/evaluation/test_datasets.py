import base64
import csv
import datetime
import io
import json
import pickle
import zlib

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from eval_runs import grades, without_report
from helpers import ROOT, cut, read_rows, write_rows
from think_twice.evaluation import evaluate
from think_twice.evaluation.datasets import sources as datasets
from think_twice.evaluation.folder import RunFolder
from think_twice.settings import Settings
from think_twice.testing import ScriptedModel

ROWS = [
    {"id": "025", "question": 'Café, "two"\nlines?', "answer": "025"},
    {"id": "b", "question": "R", "answer": "0.5"},
]
CSV = 'id,question,answer\n025,"Café, ""two""\nlines?",025\nb,R,0.5\n'
CASES = json.dumps([{"input": "1\n", "output": "1\n", "testtype": "stdin"}])


@pytest.fixture
def load(command, tmp_path, monkeypatch):
    """The questions that `eval` makes of a dataset, or its complaint."""

    def run(spec, *flags):
        run.model = ScriptedModel(lambda _: cut())
        monkeypatch.setattr(Settings, "load_model", lambda self: run.model)
        samples = [] if str(spec) in datasets.BENCHMARKS else ["--samples", 1]
        with without_report():
            result = command("eval", spec, "--out", tmp_path / "run", "--rounds", 1, *samples, *flags)
        assert result.returncode == 0 or not run.model.prompts
        return result.stderr if result.returncode else read_rows(tmp_path / "run/questions.jsonl")

    return run


def workbook(*rows, sheets_before=(), merge=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if merge:
        book.active.merge_cells(merge)
    for cells in sheets_before:
        book.create_sheet(index=0).append(cells)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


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
        ("q.csv", "My quiz,,\n,,\n" + CSV.replace("question,answer", " Problem , ANSWER") + ",,\n\n"),
        ("q.csv", 'sep=;\nid;question;answer\n025;"Café, ""two""\nlines?";025\nb;R;0,5\n'),
        ("q.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS))),
        ("q.json", json.dumps(ROWS, indent=2).replace('"0.5"', "0.5")),
        ("q.json", json.dumps({"questions": ROWS})),
        ("q.json", "\n".join(map(json.dumps, ROWS))),
        ("q.parquet", parquet(ROWS)),
        (
            "q.xlsx",
            workbook(
                ["Quiz"],
                [],
                [None, *ROWS[0]],
                [None, *ROWS[0].values()],
                [None, "b", "R", 0.5],
                sheets_before=[["Notes"]],
            ),
        ),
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
        ("q.csv", "question,answer\nWhy?,Because the air scatters blue light more\n", "Pass --kind"),
        ("q.csv", "question;answer\nQ;1.234\n", "1.234 could be a decimal or thousands"),
        ("q.tsv", "question\tanswer\nQ\t2,5\nR\t1.234\n", "line 3: 1.234 could be"),
        ("q.csv", 'question,answer\nQ,"2,5"\n', "a decimal or a list"),
        ("q.csv", "question,answer\nQ,(7)\n", "a negative number"),
        ("q.csv", "question,answer\nQ,1\nTotal,1\n", "line 3 is a row of totals"),
        ("q.csv", "question,A,B,C,answer\nWhich?,x,,z,A\n", "no empty one"),
        ("q.csv", "question,A,B,C,answer\nWhich?,x,y,z,1\n", "could mean option A or B"),
        ("q.csv", "question,choices,answer\nWhich?,['x'],A\n", "2 to 26 options"),
        ("q.csv", "question,word,answer\nA noun?,cat,yes\nA noun?,ran,no\n", "the row asks the same as"),
        ("q.csv", "question,source,answer\nIn French?,cat,chat\nIn French?,dog,chien\n", "`source` is part"),
        ("q.jsonl", '{"inputs": {"question": "Q", "to": "fr"}, "outputs": {"answer": 1}}', "`to` is part"),
        ("q.csv", "language,input,__expected\nFrench,Hello,Bonjour\n", "`language` is part"),
        ("q.csv", "question,answer,key,agreement,output_tokens\nQ,1,1,split,9\n", "the model's own"),
        ("q.csv", 'question,answer\nQ,"1,25,000"\n', "one number or a list"),
        ("q.xlsx", workbook(["context", "question", "answer"], ["=D9", "Q", 1]), "a formula with no value"),
        ("q.csv", "question,__expected\nQ,contains: 4\n", "only equality"),
        ("q.jsonl", '{"input": "Q", "choices": ["x", "y"], "target": ["A", "B"]}', "several options"),
        ("q.jsonl", json.dumps(ROWS[0]).encode("utf-16"), "Save it again as UTF-8"),
        ("q.xlsx", workbook(["question", "answer"], sheets_before=[["question"]]), "Hide all but one"),
        (
            "q.xlsx",
            workbook(["question", "answer"], *[["Q", 1]] * 9, ["Half?", datetime.date(2024, 1, 2)]),
            "is the date",
        ),
        ("q.csv", "question,answer\nWhen?,01/05/24\n", "Pass --kind"),
        ("q.csv", "question,A,B,answer\nWhich?,x,y,C\n", "line 2: the answer must be a letter from A to B"),
        ("q.jsonl", json.dumps(ROWS[0]) + "\n{oops\n", "line 2: not valid JSON"),
        ("q.jsonl", '{"question": "Q", "answer": [1]}', "must be text"),
        ("q.jsonl", '{"question": "Q", "tests": []}', "needs `tests`"),
        ("q.parquet", "not Parquet", "Cannot read"),
        ("q.xlsx", "", "Cannot read"),
        ("q.pdf", "", "must be a .csv"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_bad_row_is_named_before_any_token_is_spent(load, tmp_path, name, content, complaint):
    assert complaint in load(saved(tmp_path, name, content))


def test_columns_left_out_and_blank_rows_are_named(command, wire, tmp_path, caplog):
    content = "story,question,notes,answer\nAnn has five pears and eats one.,Left?,easy,4\nNone.,,,\n"
    path = saved(tmp_path, "q.csv", content)
    wire.play(lambda _: "4")
    with without_report():
        shown = command(
            "eval", path, "--out", tmp_path / "a", "--rounds", 1, "--samples", 1, *wire.flags
        ).stderr
    assert "Not shown to the model: story, notes." in shown
    assert f"skipped: 1, the first at {path}, line 3" in shown
    caplog.clear()
    evaluate(ScriptedModel(["4"]), path, out=tmp_path / "b", rounds=1, samples=1)
    assert "not shown story, notes" in caplog.text


@pytest.mark.parametrize(
    ("right", "labels", "complaint"),
    [
        ("biling", ["billing", "bug"], "'biling' is none of the labels. Did you mean 'billing'?"),
        ("6", ["1", "2"], "'6' is none of the labels"),
        ("BUG", ["billing", "bug"], None),
        ("2.0", ["1", "2"], None),
        ("TRUE", ["yes", "no"], None),
    ],
)
def test_a_right_answer_must_be_one_of_the_labels(load, tmp_path, right, labels, complaint):
    path = saved(tmp_path, "q.csv", f"question,answer\nQ,{labels[0]}\nR,{right}\n")
    found = load(path, "--label", labels[0], "--label", labels[1])
    assert f"line 3: the right answer {complaint}" in found if complaint else len(found) == 2


def test_every_way_to_read_a_file_takes_an_encoding(load, command, tmp_path):
    path = saved(tmp_path, "q.csv", "question,answer\nIs it 20 °C?,1\n".encode("cp1252"))
    assert "--encoding" in load(path)
    load(path, "--encoding", "cp1252")
    command("corrections", path, "--out", tmp_path / "fixes.jsonl", "--max-rounds", 1, "--encoding", "cp1252")
    command("batch", path, "--out", tmp_path / "out.csv", "--max-rounds", 1, "--encoding", "cp1252")
    evaluate(load.model, path, out=tmp_path / "python", rounds=1, samples=1, encoding="cp1252")
    assert [prompt[0].text[:12] for prompt in load.model.prompts] == ["Is it 20 °C?"] * 4


ARC = {"text": ["x", "y"], "label": ["1", "2"]}
CHOICES = {
    "in the question": {"question": "Which?\n\nA) x\nB) y", "answer": "(b)"},
    "by its text": {"question": "Which?", "choices": ["x", "y"], "answer": "y"},
    "letter columns": {"question": "Which?", "A": "x", "B": "y", "C": None, "answer": "B"},
    "numbered columns": {"question": "Which?", "choice1": "x", "choice2": "y", "answer": 2},
    "named columns": {"question": "Which?", "Option_B": "y", "Option_A": "x", "answer": "b"},
    "MMLU": {"question": "Which?", "subject": "logic", "choices": ["x", "y"], "answer": 1},
    "MMLU's CSV": "Which?,x,y,B\n",
    "a list from pandas": "question,choices,answer\nWhich?,\"['x', 'y']\",1.0\n",
    "a list from NumPy": "question,choices,answer\nWhich?,\"['x'\n 'y']\",1\n",
    "beside another letter": "question,choice1,choice2,D,answer\nWhich?,x,y,5,2\n",
    "ARC on the hub": {"id": "a", "question": "Which?", "choices": ARC, "answerKey": "2"},
    "ARC": {
        "question": {"stem": "Which?", "choices": [{"text": "x", "label": "A"}, {"text": "y", "label": "B"}]},
        "answerKey": "B",
    },
    "Inspect": {"input": "Which?", "choices": ["x", "y"], "target": "B", "metadata": {"why": "a b c d e f"}},
}
CONVERSATION = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Capital?"}]
TEXTS = {
    "Inspect": {"input": "Capital?", "target": "Paris"},
    "LangSmith": {"inputs": {"topic_of_the_day": "Capital?"}, "outputs": {"town": "Paris"}},
    "LangSmith's CSV": "input_question,output_answer\nCapital?,Paris\n",
    "promptfoo": "question,__expected,__description\nCapital?,equals: Paris,It must know the big ones\n",
    "with notes": {
        "question": "Capital?",
        "answer": "Paris",
        "explanation": "It has been since the year 987.",
    },
}


def one_row(folder, row):
    return saved(folder, "q.csv", row) if isinstance(row, str) else write_rows(folder / "q.jsonl", [row])


@pytest.mark.parametrize("layout", CHOICES)
def test_choices(load, tmp_path, layout):
    (found,) = load(one_row(tmp_path, CHOICES[layout]))
    assert (found["kind"], found["answer"]) == ("choice", "B")
    assert found["prompt"].endswith("\n\nWhich?\n\nA) x\nB) y")


@pytest.mark.parametrize("layout", TEXTS)
def test_short_texts(load, tmp_path, layout):
    (found,) = load(one_row(tmp_path, TEXTS[layout]))
    assert (found["kind"], found["answer"]) == ("text", "Paris")
    assert found["prompt"].startswith("Capital?\nEnd with")


def test_codes_are_labels_and_not_algebra(load, tmp_path):
    assert [each["kind"] for each in load(one_row(tmp_path, "question,label\nQ,P1\nR,E11.9\n"))] == [
        "text"
    ] * 2


@pytest.mark.parametrize(
    ("other", "right"),
    [
        ("04/17/1985", [True, False, True]),
        ("17/04/1985", [False, True, True]),
        ("1985-04-17", [False, False, True]),
    ],
)
def test_the_whole_file_shows_whether_the_day_or_the_month_comes_first(command, wire, tmp_path, other, right):
    rows = [{"answer": answer} for answer in (other, *["04/05/1985"] * 3)]
    replies = [f"Answer: {day}" for day in ("April 17, 1985", "April 5, 1985", "4 May 1985", "4/5/1985")]
    assert grades(command, wire, tmp_path, rows, replies) == [True, *right]


def test_a_workbooks_dates_are_graded_as_text(load, tmp_path):
    (found,) = load(
        saved(tmp_path, "q.xlsx", workbook(["question", "answer"], ["Q", datetime.date(1985, 4, 5)]))
    )
    assert (found["kind"], found["answer"]) == ("text", "1985-04-05")


def test_alternatives_from_numpy_are_not_joined(load, tmp_path):
    (found,) = load(one_row(tmp_path, """question,answers\nQ,"['NYC' ""York's twin""]"\n"""))
    assert (found["answer"], found["alternatives"]) == ("NYC", ["York's twin"])


def test_a_repeated_question_and_a_short_column_are_no_mistake(load, tmp_path):
    assert len(load(one_row(tmp_path, "question,level,answer\nWhat level?,1,a\nQ,2,b\nQ,3,b\n"))) == 3


def test_under_the_users_prompt_an_options_text_is_right_too(command, wire, tmp_path):
    rows, replies = [{"choices": ["cat", "dog"], "answer": 1}] * 4, ["dog", "Answer: B", "cat", "Answer: A"]
    found = grades(command, wire, tmp_path, rows, replies, "--prompt", "{question} {choices}")
    assert found == [True, True, False, False]


def test_a_conversation_is_sent_as_it_is(load, tmp_path):
    (found,) = load(one_row(tmp_path, {"input": CONVERSATION, "ideal": ["Paris", "Lutetia"]}))
    assert [(each.type, each.text) for each in load.model.prompts[0]] == [
        ("system", "Be brief."),
        ("human", "Capital?"),
    ]
    assert (found["answer"], found["alternatives"]) == ("Paris", ["Lutetia"])


@pytest.mark.parametrize(
    ("answers", "letters"), [([0, 1], "AB"), ([1, 3], "AC"), ([30, 2], "CA"), ([2, 1], "CB")]
)
def test_the_whole_file_shows_what_a_number_names(load, tmp_path, answers, letters):
    rows = [{"question": "Which?", "choices": ["2", "1", "30"], "answer": answer} for answer in answers]
    assert "".join(each["answer"] for each in load(write_rows(tmp_path / "q.jsonl", rows))) == letters


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", "context,question,answer\nAnn has 4.,Q,1\nAnn has 4.,R,2\n"),
        ("q.jsonl", '{"inputs": {"passage": "Ann has 4.", "question": "R"}, "outputs": {"answer": 2}}'),
        ("q.jsonl", '{"instruction": "Ann has 4.", "input": "R", "output": "2"}'),
        (
            "q.xlsx",
            workbook(
                ["passage", "question", "answer"], ["Ann has 4.", "Q", 1], [None, "R", 2], merge="A2:A3"
            ),
        ),
    ],
    ids=range(4),
)
def test_a_passage_is_part_of_the_prompt(load, tmp_path, name, content):
    assert load(saved(tmp_path, name, content))[-1]["prompt"].startswith("Ann has 4.\n\nR\nPlease reason")


def test_a_prompt_is_used_whole_and_recorded(load, tmp_path):
    path = saved(tmp_path, "q.csv", "Ticket Body,team,urgent\nMy card was charged twice today,billing,no\n")
    prompt = '{ticket body} Reply as {"team": {"name": "..."}}'
    assert "would show the model `team`" in load(
        path, "--prompt", prompt + "{team}", "--answer-column", "team"
    )
    assert "--prompt names `bdy`" in load(path, "--prompt", prompt + "{bdy}", "--answer-column", "team")
    (found,) = load(path, "--prompt", prompt, "--answer-column", "Team")
    assert found["prompt"] == 'My card was charged twice today Reply as {"team": {"name": "..."}}'
    recorded = RunFolder(tmp_path / "run").plan["prompts"]["q"]
    assert recorded.format_map({"ticket body": "My card was charged twice today"}) == found["prompt"]


@pytest.mark.parametrize(
    ("delimiter", "numbers"),
    [
        ("\t", {"2,5": "2.5", "1 234": "1234", "1.234,5": "1234.5", "-0,125": "-0.125", "3, 5": "3, 5"}),
        (";", {"1\u00a0234,5": "1234.5", "12,5 %": "12.5 %", "1.234.567": "1234567", "1 1/2": "1 1/2"}),
        (";", {"1,5E+03": "1500"}),
        (",", {"1.234": "1.234", '"1,234.5"': "1234.5", "１２.５": "12.5", "−7": "-7", "1.2E+04": "12000"}),
    ],
)
def test_numbers_as_people_type_them(load, tmp_path, delimiter, numbers):
    content = "".join(f"Q{delimiter}{typed}\n" for typed in numbers)
    found = load(saved(tmp_path, "q.csv", f"question{delimiter}answer\n{content}"))
    assert [each["answer"] for each in found] == list(numbers.values())


def test_the_example_set(load):
    assert [each["kind"] for each in load(ROOT / "examples/questions.csv")] == ["math"] * 12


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
def test_benchmarks_by_name(load, hub, name, flags, ids, samples):
    assert [each["id"] for each in load(name, *flags)] == ids
    assert len(load.model.prompts) == samples * len(ids)


def test_a_copy_in_place_of_the_download_and_other_months(load, hub):
    found = load(f"livecodebench={hub / 'test5.jsonl'}", "--months", "2025-02:2025-04", "--no-sandbox")
    assert [(each["benchmark"], each["id"]) for each in found] == [("livecodebench", "2025-02-01")]


@pytest.mark.parametrize(
    ("flags", "count", "source"),
    [
        ([], 2, "test3.jsonl, test4.jsonl, test5.jsonl, contests from 2024-08 to 2025-01 (release 5)"),
        (["--months", "2024-08:2025-01"], 3, "test5.jsonl, test6.jsonl, contests from 2024-08 to 2025-01"),
    ],
)
def test_livecodebench_records_which_problems_it_used(load, hub, flags, count, source):
    for name, date in [
        ("test", "2023-05-01"),
        ("test3", "2024-06-01"),
        ("test4", "2024-07-01"),
        ("test6", "2025-01-20"),
    ]:
        write_rows(hub / f"{name}.jsonl", [contest(date, date)])
    assert len(load(f"livecodebench={hub}", "--no-sandbox", *flags)) == count
    assert RunFolder(hub / "run").plan["sources"]["livecodebench"].endswith(source)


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
