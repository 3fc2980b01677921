"""`think-twice batch`."""

import csv
import datetime
import decimal
import errno
import json
import sys

import openpyxl
import pyarrow.parquet
import pytest

from eval_runs import number_of
from helpers import boxed, chain_of, cut, read_rows, reply, round_of, write_rows
from think_twice.runs.journal import Journal
from wire import Status

ADDED = ["answer", "key", "agreement", "output_tokens", "error"]
REVIEW = ["sample_number", "check", "rival", "decision"]


def column(tmp_path, name):
    return [row[name] for row in read_rows(tmp_path / "out.jsonl")]


def is_opinion(prompt):
    return prompt[-1].response_metadata.get("sample", {}).get("role") == "second_opinion"


def test_each_row_gets_its_answer_and_how_far_to_trust_it(batch, tmp_path):
    chains, opinions = [[1], [1, 2], [1, 2, 3, 4]], [1, 2, 9]

    def script(prompt):
        row = number_of(prompt)
        return reply(boxed(opinions[row] if is_opinion(prompt) else chains[row][round_of(prompt) - 1]))

    result = batch(script, "in.jsonl", "out.jsonl", "--sample", 2)
    assert [list(row.values()) for row in read_rows(tmp_path / "out.jsonl")] == [
        ["Q0", boxed(1), "1", "unanimous", 20, None, "1 of 2", "sample", None, None],
        ["Q1", boxed(2), "2", "settled", 30, None, "2 of 2", "sample", "1", None],
        ["Q2", boxed(4), "4", "split", 50, None, None, "split", "1 | 9 | 2 | 3", None],
    ]
    assert result.stdout.splitlines() == [
        "1 unanimous, 1 settled, 0 repeated, 1 split, 0 unknown. 100 output tokens. Wrote out.jsonl.",
        "Check 1 of 3 rows: 1 split.",
        "Accepted rows can be wrong too. To find out how many, check the 2 marked `sample`, "
        "fill in `decision`, and run: think-twice audit out.jsonl",
    ]
    assert "The first prompt:\n  | Q0\n" in result.stderr
    assert "3/3 rows" in result.stderr


def test_the_users_prompts_and_key(batch, tmp_path):
    (tmp_path / "in.csv").write_text("Subject,Body\nRefund,I was charged twice\n")
    flags = [
        "--prompt",
        "{subject}: {body}",
        "--system",
        "Triage.",
        "--template",
        " Was it {key}?",
        "--key",
        "team",
        "--max-rounds",
        2,
    ]
    replies = ['{"team": "billing", "why": "A charge."}', '{"team": "billing", "why": "Money."}']
    result = batch(replies, "in.csv", "out.jsonl", *flags)
    assert [each.text for each in result.prompts[1]] == [
        "Triage.",
        "Refund: I was charged twice Was it billing?",
    ]
    assert column(tmp_path, "key") + column(tmp_path, "agreement") == ["billing", "repeated"]


def test_a_csv_keeps_its_cells_and_its_style_and_hides_its_answers(batch, tmp_path):
    rows = [["", " Question ", "Answer"], ["007", " Two\r\nlines; é", "=1+1"]]
    with (tmp_path / "in.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    result = batch(lambda _: "yes", "in.csv", "out.csv")
    assert result.prompts[0][0].text == "Two\nlines; é"
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        header, row = csv.reader(file, delimiter=";")
    assert (header, row[:4]) == (
        [*rows[0], *(f"think_twice_{name}" for name in ADDED), *REVIEW],
        [*rows[1], "yes"],
    )


def test_json_keeps_its_types_and_digits(batch, tmp_path):
    line = (
        '{"Question": "Q", "n": 0.12345678901234567890, "id": 12345678901234567890, "o": {"a": [1.50, null]}'
    )
    (tmp_path / "in.jsonl").write_text(line + "}\n")
    batch()
    assert (tmp_path / "out.jsonl").read_text().startswith(line + ', "answer": "yes"')


def test_a_workbook_keeps_its_types_and_formats(batch, tmp_path):
    book, cells = openpyxl.Workbook(), ["Q", "007", 0.25, True, datetime.datetime(2024, 3, 5)]
    book.active.append(["Question", "Code", "Share", "Open", "Day"])
    book.active.append(cells)
    book.active["C2"].number_format = "0%"
    book.save(tmp_path / "in.xlsx")
    result = batch(lambda _: "yes", "in.xlsx", "out.xlsx", "--prompt", "{question} {share} {day}")
    assert result.prompts[0][0].text == "Q 25% 2024-03-05"
    row = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert ([cell.value for cell in row[:6]], row[2].number_format) == ([*cells, "yes"], "0%")


def test_a_workbooks_cells_are_asked_as_excel_shows_them(batch, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["question", "zip"])
    book.active.append(["Two_x000D_\nlines", 2134])
    book.active["B2"].number_format = "00000"
    book.save(tmp_path / "in.xlsx")
    result = batch(lambda _: "yes", "in.xlsx", "out.csv", "--prompt", "{question} {zip}")
    assert result.prompts[0][0].text == "Two\nlines 02134"


def test_only_a_bare_percent_sign_multiplies(batch, tmp_path):
    shown = {
        (0.15, "0.0%"): "15%",
        (15, '0"%"'): "15%",
        (16, r"0\%"): "16%",
        (17, '0.0" %";[Red]-0.0" %"'): "17%",
        (-0.18, '0%_);("down "0%)'): "-18%",
        (19, "0_%"): "19",
        (20, "0;0%"): "20",
    }
    book = openpyxl.Workbook()
    book.active.append(["question"])
    for number, (value, number_format) in enumerate(shown, 2):
        book.active.cell(number, 1, value).number_format = number_format
    book.save(tmp_path / "in.xlsx")
    result = batch(lambda _: "yes", "in.xlsx", "out.csv", "--max-rounds", 1)
    assert [prompt[0].text for prompt in result.prompts] == list(shown.values())


def test_a_subject_goes_with_its_body_and_other_columns_are_named(batch, tmp_path):
    (tmp_path / "in.csv").write_text(
        "id,question,subject,body,customer\n1,Which team?,Refund,See above,Ann\n"
    )
    result = batch(lambda _: "yes", "in.csv")
    assert result.prompts[0][0].text == "Which team?\n\nRefund\n\nSee above"
    assert "Not shown to the model: customer." in result.stderr


def test_text_never_becomes_a_formula(batch, tmp_path):
    write_rows(tmp_path / "in.jsonl", [{"question": f"=Q{number}"} for number in range(3)])
    answers = ["=1+1", "-7", "@SUM(1)\x1b" + "a" * 40_000]
    for out in ("out.csv", "out.xlsx"):
        assert (
            batch(lambda prompt: answers[number_of(prompt)], "in.jsonl", out, "--max-rounds", 1).returncode
            == 0
        )
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["answer"] for row in rows] == ["'=1+1", "-7", f"'{answers[2]}"]
    assert rows[0]["question"] == "'=Q0"
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet[2][:2]] == [("=Q0", "s"), ("=1+1", "s")]
    assert sheet["B4"].value.startswith("@SUM(1)_x001B_a")
    assert "All of it is in out.xlsx.run/answers.jsonl" in sheet["B4"].value


@pytest.mark.parametrize("content", ["id, question, =x\n1, =1+1, 2\n", "id|question|=x\n1|=1+1|2\n"])
def test_a_cell_that_was_no_formula_does_not_become_one(batch, tmp_path, content):
    (tmp_path / "in.csv").write_text(content)
    batch(lambda _: "yes", "in.csv", "out.csv")
    header, row = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert (header[2], row[1]) == ("'=x", "'=1+1")


def test_a_parquet_column_comes_back_as_it_was(batch, tmp_path):
    nanoseconds = pyarrow.timestamp("ns")
    cells = {
        "question": ("Q", pyarrow.large_string()),
        "at": (1_700_000_000_123_456_789, nanoseconds),
        "log": ([{"at": 1}], pyarrow.list_(pyarrow.struct({"at": nanoseconds}))),
        "took": (5, pyarrow.duration("ns")),
        "hash": (2**64 - 1, pyarrow.uint64()),
        "counts": ([("a", 1)], pyarrow.map_(pyarrow.string(), nanoseconds)),
        "share": (0.1, pyarrow.float32()),
        "price": (decimal.Decimal("1.50"), pyarrow.decimal128(9, 2)),
        "team": ("a", pyarrow.dictionary(pyarrow.int8(), pyarrow.string())),
        "empty": (None, pyarrow.int16()),
    }
    table = pyarrow.table({name: pyarrow.array([value] * 20, kind) for name, (value, kind) in cells.items()})
    pyarrow.parquet.write_table(table, tmp_path / "in.parquet")
    result = batch(lambda _: "yes", "in.parquet", "out.parquet", "--prompt", "{at}", "--max-rounds", 1)
    written = pyarrow.parquet.read_table(tmp_path / "out.parquet")
    assert result.prompts[0][0].text.startswith("2023-11-14 22:13:20.123456789")
    assert written.drop_columns(ADDED + REVIEW).equals(pyarrow.parquet.read_table(tmp_path / "in.parquet"))
    assert written["answer"].to_pylist() == ["yes"] * 20


def test_parquet_holds_a_large_id_from_json(batch, tmp_path):
    write_rows(tmp_path / "in.jsonl", [{"id": 2**64 - 1, "question": "Q"}])
    batch(lambda _: "yes", "in.jsonl", "out.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet")["id"].to_pylist() == [2**64 - 1]


def test_json_and_parquet_can_be_written(batch, tmp_path):
    batch(lambda _: "yes", "in.jsonl", "out.json")
    batch(lambda _: "yes", "in.jsonl", "out.parquet")
    written = json.loads((tmp_path / "out.json").read_text())
    assert [row["answer"] for row in written] == ["yes"] * 3
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist() == written


def test_a_failed_row_is_marked_and_only_its_missing_call_is_retried(batch, tmp_path):
    first = batch(lambda prompt: OSError("Down") if number_of(prompt) == 1 and is_opinion(prompt) else "yes")
    assert (first.returncode, column(tmp_path, "answer")) == (1, ["yes"] * 3)
    assert column(tmp_path, "error") == [None, "Down", None]
    assert "1 of 3 rows are marked with an error:\n1 × Down" in first.stderr
    assert batch(["yes"]).returncode == 0
    assert (column(tmp_path, "error"), column(tmp_path, "output_tokens")) == ([None] * 3, [2] * 3)
    assert batch([]).returncode == 0


def test_a_vote_resumes_inside_its_chains(batch, tmp_path):
    def only_one_call_works(prompt):
        return "yes" if (chain_of(prompt), round_of(prompt)) == (1, 1) else OSError("Down")

    write_rows(tmp_path / "in.jsonl", [{"question": "Q0"}])
    arguments = ["in.jsonl", "out.jsonl", "--chains", 2, "--max-rounds", 2]
    assert batch(only_one_call_works, *arguments).returncode == 1
    resumed = batch(lambda _: "yes", *arguments)
    assert sorted((chain_of(each), round_of(each)) for each in resumed.prompts) == [(1, 2), (2, 1), (2, 2)]
    assert column(tmp_path, "agreement") == ["unanimous"]


def test_a_row_that_was_cut_off_is_asked_afresh_under_a_higher_limit(batch, tmp_path):
    batch(lambda prompt: "yes" if number_of(prompt) else cut(), "in.jsonl", "out.jsonl", "--max-tokens", 10)
    assert "max_tokens" in column(tmp_path, "error")[0]
    assert batch(["no", "no"], "in.jsonl", "out.jsonl", "--max-tokens", 99).returncode == 0
    assert (column(tmp_path, "answer")[0], column(tmp_path, "output_tokens")[0]) == ("no", 32)


def test_a_row_that_needs_a_check_because_a_reply_was_cut_off_is_counted(batch):
    def script(prompt):
        is_opinion = prompt[-1].response_metadata.get("sample", {}).get("role") == "second_opinion"
        return cut() if is_opinion and number_of(prompt) == 0 else "yes"

    assert "In 1 of them, a reply was cut off" in batch(script).stdout
    assert "cut off" not in batch(out="whole.jsonl").stdout


def test_only_new_and_changed_rows_are_asked(batch, tmp_path):
    batch()
    write_rows(tmp_path / "in.jsonl", [{"question": text} for text in ("Q2", "Q9", "Q0", "Q0")])
    batch(lambda _: "no")
    assert column(tmp_path, "answer") == ["yes", "no", "yes", "no"]


@pytest.mark.parametrize(
    ("content", "out", "flags", "cause"),
    [
        ("question\nQ\n", "in.csv", [], "is the input"),
        ("question\nQ\n", "in.jsonl", [], "not as think-twice wrote it"),
        ("question\nQ\n", "out.pdf", [], "must be a .csv"),
        ("question\nQ\n", "out.csv", ["--template", "Again."], "template must be"),
        ("id,question\n1,\n2,\n", "out.csv", [], "the cells to ask about are empty"),
        (
            "question,item\nIn stock?,pen\nIn stock?,ink\n",
            "out.csv",
            [],
            "line 3: cannot tell whether `item`",
        ),
        ("item,a {b}\npen,5\n", "out.csv", ["--prompt", "{item} {a {b}}"], "cannot fill in `a {b}`"),
        ("id,ticket\n1,Help\n", "out.csv", [], "Its first row is: id, ticket. Rename a column"),
        ("id,ticket\n1,Help\n", "out.csv", ["--prompt", "Triage this."], "names no column"),
        (f"question\n{'Q' * 40_000}\n", "out.xlsx", [], "line 2: `question` is too long"),
    ],
    ids=range(10),
)
def test_mistakes_cost_no_call_and_harm_no_file(batch, tmp_path, content, out, flags, cause):
    (tmp_path / "in.csv").write_text(content)
    before = {path: path.read_bytes() for path in tmp_path.glob("in.*")}
    result = batch([], "in.csv", out, *flags)
    assert (result.returncode, result.prompts) == (1, [])
    assert cause in result.stderr
    assert {path: path.read_bytes() for path in before} == before


def test_another_set_up_or_an_edited_output_is_refused(batch, tmp_path):
    batch()
    assert "its system is None" in batch([], "in.jsonl", "out.jsonl", "--system", "Hi").stderr
    (tmp_path / "out.jsonl").write_text("my corrections")
    assert "Move it away" in batch([]).stderr
    assert (tmp_path / "out.jsonl").read_text() == "my corrections"


@pytest.mark.parametrize("is_from_0_2", [False, True])
def test_another_input_of_the_same_name_does_not_replace_the_output(batch, tmp_path, is_from_0_2):
    for month, questions in {"jan": "ABC", "feb": "ADE", "moved": "ABCD"}.items():
        (tmp_path / month).mkdir()
        (tmp_path / month / "t.csv").write_text("\n".join(["question", *questions]))
    batch(lambda _: "yes", "jan/t.csv")
    if is_from_0_2:
        plan = tmp_path / "out.jsonl.run/run.json"
        plan.write_text(json.dumps({k: v for k, v in json.loads(plan.read_text()).items() if k != "source"}))
    assert "its input is another t.csv" in batch([], "feb/t.csv").stderr
    assert column(tmp_path, "question") == list("ABC")
    batch(lambda _: "no", "moved/t.csv")
    assert column(tmp_path, "answer") == ["yes", "yes", "yes", "no"]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_rerun_keeps_the_outputs_mode(batch, tmp_path, name):
    batch(lambda _: "yes", "in.jsonl", name)
    assert (tmp_path / name).stat().st_mode == (tmp_path / "in.jsonl").stat().st_mode
    (tmp_path / name).chmod(0o640)
    assert batch([], "in.jsonl", name).returncode == 0
    assert (tmp_path / name).stat().st_mode & 0o777 == 0o640


def test_a_bad_key_costs_only_the_calls_in_flight(command, wire, tmp_path):
    source = write_rows(tmp_path / "in.jsonl", [{"question": "Q"}] * 5)
    wire.play(lambda _: Status(401))
    result = command("batch", source, "--out", tmp_path / "out.csv", "--concurrency", 1, *wire.flags)
    assert (result.returncode, len(wire.requests)) == (1, 2)
    assert "Check the API key" in result.stderr


PROSE = {"main": "I would say that Paris is the one.", "other": "It must surely be Paris."}


@pytest.fixture
def several_models(command, by_model, tmp_path):
    """Runs so many rows, with a model in each role. One of them may fail with a status."""

    def run(rows, **failing):
        source = write_rows(tmp_path / "in.jsonl", [{"question": "Q"}] * rows)
        flags = by_model(**PROSE | {"small": "Paris", "strong": "Rome"} | failing)
        flags += ["--second-opinion", "other", "--reader", "small", "--escalate-to", "strong"]
        flags += ["--concurrency", 1, "--model-option", "max_retries=0"]
        return command("batch", source, "--out", tmp_path / "out.jsonl", *flags)

    return run


@pytest.mark.parametrize(("model", "asked"), [("other", ["other", "small"]), ("small", ["small"] * 2)])
def test_a_retry_repeats_a_failed_opinion_or_reading_alone(several_models, wire, tmp_path, model, asked):
    assert several_models(1, **{model: Status(500)}).returncode == 1
    assert several_models(1).returncode == 0
    assert [each["model"] for each in wire.requests] == asked
    assert column(tmp_path, "agreement") == ["unanimous"]


@pytest.mark.parametrize("model", ["other", "small"])
@pytest.mark.parametrize(
    ("status", "calls", "why"), [(401, 1, "API key"), (500, 20, "calls failed in a row")]
)
def test_any_model_that_is_down_halts_the_run(several_models, wire, model, status, calls, why):
    result = several_models(25, **{model: Status(status)})
    assert (result.returncode, why in result.stderr) == (1, True)
    assert [each["model"] for each in wire.requests].count(model) == calls


@pytest.fixture
def with_models(command, by_model, tmp_path):
    """Runs one row on a server that knows every model but `typo`."""
    source = write_rows(tmp_path / "in.jsonl", [{"question": "Q"}])

    def run(flags):
        answers = {"main": boxed(1), "other": boxed(2), "third": boxed(3), "typo": Status(404)}
        return command("batch", source, "--out", tmp_path / "out.jsonl", *by_model(**answers), *flags.split())

    return run


@pytest.mark.parametrize(
    ("flags", "meant", "asked"),
    [
        ("--second-opinion typo", "other", ["other"]),
        ("--second-opinion typo", "true", ["main"]),
        ("--second-opinion typo", "none", []),
        ("--second-opinion other --model typo", "main", ["main"]),
        ("--second-opinion other --escalate-to typo", "third", ["third"]),
        ("--second-opinion typo --second-opinion other --parallel 3 --chains 3", "third", ["third"]),
    ],
)
def test_a_mistyped_model_can_be_corrected_and_no_call_is_repeated(with_models, wire, flags, meant, asked):
    flags += " --max-rounds 1"
    assert "Check the model's name" in with_models(flags).stderr
    paid = [each["model"] for each in wire.requests if each["model"] != "typo"]
    assert with_models(flags.replace("typo", meant)).returncode == 0
    assert [each["model"] for each in wire.requests] == asked
    assert paid


@pytest.mark.parametrize("strong", ["typo", "third"], ids=["halted", "finished"])
@pytest.mark.parametrize("change", ["--second-opinion third", "--second-opinion other --model third"])
def test_a_model_that_has_answered_cannot_be_changed(with_models, strong, change):
    with_models(f"--second-opinion other --escalate-to {strong}")
    assert "holds another run" in with_models(f"{change} --escalate-to {strong}").stderr


@pytest.mark.parametrize(
    ("flags", "agreement"),
    [([], "unanimous"), (["--max-rounds", 2], "repeated"), (["--second-opinion", "none"], "repeated")],
)
def test_a_new_run_takes_a_second_opinion_unless_told_otherwise(batch, tmp_path, flags, agreement):
    batch(lambda _: OSError("Down"), "in.jsonl", "out.jsonl", "--max-rounds", 1)
    batch(lambda _: "yes", "in.jsonl", "out.jsonl", *flags)
    assert column(tmp_path, "agreement") == [agreement] * 3
    assert batch([], "in.jsonl", "out.jsonl", *flags).returncode == 0


def test_rows_without_a_label_are_among_those_to_check(batch, tmp_path):
    replies = ["**Billing**", "I need more information.", OSError("Down")]
    flags = ["--label", "billing", "--label", "bug"]
    result = batch(lambda prompt: replies[number_of(prompt)], "in.jsonl", "out.jsonl", *flags)
    assert column(tmp_path, "key") == ["billing", None, None]
    assert "Check 2 of 3 rows: 1 without a label, 1 with an error.\n" in result.stdout


@pytest.mark.parametrize(("own", "added"), [("note", "disputed"), ("disputed", "think_twice_disputed")])
def test_objects_say_which_fields_are_disputed(batch, tmp_path, own, added):
    def script(prompt):
        differs = number_of(prompt) == 1 and is_opinion(prompt)
        return json.dumps({"team": "billing", "total": 5 + differs})

    write_rows(tmp_path / "in.jsonl", [{"question": f"Q{number}", own: "x"} for number in range(2)])
    result = batch(script, "in.jsonl", "out.jsonl", "--key", "team")
    assert [column(tmp_path, name) for name in (added, own, "key")] == [
        [None, "total"],
        ["x"] * 2,
        ["billing"] * 2,
    ]
    assert "Check 1 of 2 rows: 1 with disputed fields.\n" in result.stdout


def test_the_saved_answers_are_private(batch, tmp_path):
    folder = tmp_path / "out.jsonl.run"
    for _ in range(2):
        batch()
        assert folder.stat().st_mode & 0o777 == 0o700
        folder.chmod(0o755)  # As release 0.2 left it.


def test_a_full_disk_halts_the_run_and_loses_no_call(batch, tmp_path, monkeypatch):
    append = Journal.append

    def only_in_the_reserves_place(journal, value):
        if (tmp_path / "out.jsonl.run/.reserve").exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        return append(journal, value)

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", only_in_the_reserves_place)
        assert "is full" in batch(["yes"] * 2).stderr
    assert column(tmp_path, "error")[1:] == ["Not answered yet."] * 2
    assert batch(["yes"] * 4).returncode == 0


def test_a_format_that_needs_an_extra_names_it(batch, monkeypatch):
    monkeypatch.delitem(sys.modules, "think_twice.runs.tables.workbook", raising=False)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert ".xlsx files need the `eval` extra" in batch([], "in.jsonl", "out.xlsx").stderr


@pytest.mark.parametrize(
    ("flags", "variables", "is_warned"),
    [
        (["--max-rounds", 2], {}, True),
        ([], {"THINK_TWICE_MAX_ROUNDS": "2"}, True),
        (["--second-opinion", "none"], {}, True),
        (["--chains", 1], {}, True),
        ([], {}, False),
        (["--max-rounds", 2, "--second-opinion"], {}, False),
        (["--max-rounds", 1, "--lead", 2], {}, False),
    ],
)
def test_a_run_that_can_accept_no_row_says_so_before_any_call(
    batch, monkeypatch, capsys, flags, variables, is_warned
):
    def script(_):
        printed.append(capsys.readouterr().err)
        return "yes"

    printed = []
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    result = batch(script, "in.jsonl", "out.jsonl", *flags)
    assert ("no row will be accepted" in printed[0]) == is_warned
    assert ("No row is accepted" in result.stdout) == is_warned
