"""`think-twice audit`."""

import csv
import datetime
import json

import openpyxl
import pytest
from scipy.stats import beta

from eval_runs import number_of
from helpers import read_rows, write_rows
from think_twice.runs.audit.bound import upper_bound
from think_twice.runs.tables import format_of, read_table


def row(key, check="", decision="", **more):
    agreement = check if check in ("split", "unknown") else "unanimous" if key else ""
    answer = key and f"Label: {key}"
    return {
        "answer": answer,
        "key": key,
        "agreement": agreement,
        "check": check,
        "decision": decision,
        **more,
    }


@pytest.fixture
def audit(command, tmp_path, monkeypatch):
    """Audits rows, or a file. `.counts` is its JSON, and `.final` is that column."""
    monkeypatch.chdir(tmp_path)

    def run(sheet, *flags, delimiter=","):
        if isinstance(sheet, list):
            with (tmp_path / "sheet.csv").open("w", newline="") as file:
                writer = csv.DictWriter(file, ["id", *sheet[0]], delimiter=delimiter)
                writer.writeheader()
                writer.writerows({"id": f"T{number}", **each} for number, each in enumerate(sheet))
            sheet = "sheet.csv"
        result = command("audit", sheet, "--out", "final.jsonl", *flags)
        if result.stdout:
            result.counts = json.loads(command("audit", sheet, "--json", *flags).stdout)
            result.final = [list(each.values())[-1] for each in read_rows(tmp_path / "final.jsonl")]
        return result

    return run


def test_only_the_sample_counts_for_the_bound(audit):
    result = audit(
        [
            row("billing", "sample", "OK"),
            row("billing", "sample", " Bug "),
            row("bug", "sample", "BUG"),
            row("bug"),
            row("bug", "", "billing"),
            row("bug", "split", "ok."),
            row("bug", "split"),
            row("", "error", "billing"),
            row("", "blank"),
        ]
    )
    upper = pytest.approx(beta.ppf(0.95, 2, 2))
    assert result.counts == {"accepted": 5, "sampled": 3, "wrong": 1, "upper": upper, "to_check": 2}
    assert result.final == ["billing", "bug", "bug", "bug", "billing", "bug", None, "billing", None]
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == [
        "Wrong in the sample: 1 of 3. Accepted rows: 5.",
        "With 95% confidence, at most 86.5% of the accepted rows are wrong.",
        "The sample's mistakes, by label:",
        "  billing: 1 of 2 wrong. Should be: 1 bug.",
        "Corrected outside the sample: 2.",
        "Still to check: 1 blank, 1 split.",
        "  sheet.csv, line 8 (id T6)",
        "  sheet.csv, line 10 (id T8)",
        "Wrote final.jsonl.",
    ]


@pytest.mark.parametrize("second", [row("bug", "sample"), row("bug", "sample", "buug")])
def test_there_is_no_bound_until_the_whole_sample_is_decided(audit, second):
    result = audit([row("bug", "sample", "ok"), second])
    assert (result.counts["upper"], result.counts["to_check"], result.final) == (None, 1, ["bug", None])


def test_there_is_no_bound_without_a_sample(audit):
    assert audit([row("bug", "", "ok")]).counts["upper"] is None


@pytest.mark.parametrize(("wrong", "sampled"), [(0, 1), (0, 100), (3, 200), (199, 200), (2500, 10_000)])
def test_the_bound_is_clopper_and_pearsons(wrong, sampled):
    assert upper_bound(wrong, sampled) == pytest.approx(beta.ppf(0.95, wrong + 1, sampled - wrong))
    assert upper_bound(sampled, sampled) == 1


@pytest.mark.parametrize(
    ("decision", "flags"),
    [("biling", []), ("wrong", []), ("??", []), ("legal", ["--label", "billing", "--label", "bug"])],
)
def test_a_decision_that_is_no_label_is_named_and_not_used(audit, decision, flags):
    result = audit([row("billing"), row("bug", "split", decision)], *flags)
    assert f"line 3 (id T1): the decision {decision!r} is none of the labels" in result.stderr
    assert (result.returncode, result.final, result.counts["to_check"]) == (1, ["billing", None], 1)


@pytest.mark.parametrize(
    ("decision", "final"), [("legal", "legal"), ("tier3", "tier3"), ("Label: tier", "tier")]
)
def test_a_label_that_no_model_chose_is_named_and_used(audit, decision, final):
    result = audit([row("tier2", "sample", decision)])
    assert "line 2 (id T0)" in result.stderr
    assert (result.returncode, result.final, result.counts["wrong"]) == (0, [final], 1)


def test_ok_is_never_guessed_at_where_it_is_also_a_label(audit):
    result = audit([row("ok", "sample", "ok"), row("dent", "split", "ok"), row("dent", "split", "Label: ok")])
    assert "line 3 (id T1): 'ok' is also a label" in result.stderr
    assert result.final == ["ok", None, "ok"]


def test_ok_needs_an_answer_and_a_cleared_mark_accepts_nothing(audit):
    result = audit([row("", "error", "ok"), row("", "blank", "ok"), row("bug", "split") | {"check": ""}])
    assert "line 2 (id T0): the decision is `ok`, but the row has no answer" in result.stderr
    assert (result.counts["accepted"], result.counts["to_check"], result.final) == (0, 2, [None] * 3)


def test_answers_that_are_no_labels(audit):
    pairs = [("12", "12,0"), ("0.5", "ok"), ("13", "31"), ("", "ok")]
    rows = [row(key, "sample", decision) | {"answer": "Some prose."} for key, decision in pairs]
    result = audit(rows, delimiter=";")
    assert (result.final, result.counts["wrong"], result.stderr) == (
        ["12", "0.5", "31", "Some prose."],
        1,
        "",
    )


def test_several_labels_are_a_set(audit):
    given = {"answer": '["b", "a"]', "key": '["a","b"]'}
    result = audit([row("x", "sample", decision) | given for decision in ("A, b", '["a"]', "ok")])
    assert (result.final, result.counts["wrong"]) == ([["b", "a"], ["a"], ["b", "a"]], 1)


INVOICE = {"no": "007", "day": "2024-03-05", "total": 12.5, "paid": True, "tags": ["a"], "note": None}
AS_EXCEL_SAVES_IT = {
    "no": "7",
    "day": "05.03.2024",
    "total": "12,5",
    "paid": "WAHR",
    "tags": '["a"]',
    "note": "",
}


def invoice(check, decision, **edits):
    outcome = {"answer": json.dumps(INVOICE), "key": "{}", "agreement": "unanimous"}
    return outcome | AS_EXCEL_SAVES_IT | edits | {"check": check, "decision": decision}


@pytest.mark.parametrize(
    ("edits", "meant"),
    [
        ({"total": "1 200,75"}, {"total": 1200.75}),
        ({"no": "008", "paid": "false"}, {"no": "008", "paid": False}),
        ({"day": "2024-05-03"}, {"day": "2024-05-03"}),
        ({"tags": "a, b", "note": "Late"}, {"tags": ["a", "b"], "note": "Late"}),
        ({"total": "", "tags": ""}, {"total": None, "tags": []}),
    ],
)
def test_corrected_fields_keep_their_types(audit, edits, meant):
    result = audit(
        [invoice("sample", "Fixed", **edits), invoice("sample", "ok"), invoice("", "")], delimiter=";"
    )
    assert (result.final, result.counts["wrong"], result.stderr) == (
        [INVOICE | meant, INVOICE, INVOICE],
        1,
        "",
    )
    assert f"1 {next(iter(meant))}" in result.stdout


@pytest.mark.parametrize(
    ("edited", "cause"),
    [
        (invoice("sample", "ok", total="13"), "`total` is not as the model gave it"),
        (invoice("", "", total="13"), "`total` is not as the model gave it"),
        (invoice("sample", "fixed", total="a lot"), "in `total`, 'a lot' is not a plain number"),
        (invoice("sample", "fixed", total="1.250"), "could be a decimal or thousands"),
        (invoice("sample", "fixed", tags='["a"'), "is not valid JSON"),
        (invoice("sample", "13"), "correct the cells and write `fixed`"),
    ],
)
def test_an_edit_that_cannot_be_used_is_named(audit, edited, cause):
    result = audit([edited], delimiter=";")
    assert (result.returncode, result.final, result.counts["to_check"]) == (1, [None], 1)
    assert "line 2 (id T0)" in result.stderr
    assert cause in result.stderr


def test_a_column_among_the_fields_counts_only_where_a_row_is_fixed(audit):
    result = audit([invoice("sample", "ok", po="seen"), invoice("sample", "fixed", po="77")], delimiter=";")
    assert (result.final, result.stderr) == ([INVOICE, INVOICE | {"po": "77"}], "")


def test_a_date_typed_into_a_workbook(audit, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["answer", "key", "day", "check", "decision"])
    book.active.append(['{"day": "2024-03-05"}', "{}", datetime.date(2024, 5, 3), "sample", "fixed"])
    book.save(tmp_path / "sheet.xlsx")
    assert audit("sheet.xlsx").final == [{"day": "2024-05-03"}]


def test_an_inputs_column_is_not_taken_for_a_field(audit):
    answers = {"answer": '{"team": "bug"}', "key": "bug", "check": "sample"}
    result = audit([{"team": "billing", **answers, "decision": each} for each in ("ok", "Bug")])
    assert (result.final, result.counts["wrong"], result.stderr) == (["bug", "bug"], 0, "")


@pytest.mark.parametrize("saved_as", [".csv", ".tsv", ".xlsx", ".jsonl", ".json", ".parquet"])
@pytest.mark.parametrize("written_as", [".csv", ".xlsx"])
def test_a_batch_comes_back_sorted_and_in_another_format(batch, audit, tmp_path, written_as, saved_as):
    own = {"answer": "mine", "check": "mine", "decision": "mine", "final": "mine"}
    write_rows(tmp_path / "in.jsonl", [{"question": f"Q{number}", **own} for number in range(4)])
    labels = ["=cost", "@home"]
    flags = ["--label", labels[0], "--label", labels[1], "--sample", 4]
    batch(lambda prompt: f"Label: {labels[number_of(prompt) % 2]}", "in.jsonl", f"out{written_as}", *flags)

    rows = list(read_table(tmp_path / f"out{written_as}", ["question"]))[::-1]
    for each, decision in zip(rows, ["ok", "@HOME", "OK", "ok"], strict=True):
        each.cells["think_twice_decision"] = decision
    edited = tmp_path / f"edited{saved_as}"
    format_of(edited).write(edited, list(rows[0].cells), rows)
    result = audit(edited)
    assert (result.final, result.counts["wrong"], result.stderr) == (["@home"] * 3 + ["=cost"], 1, "")
    assert read_rows(tmp_path / "final.jsonl")[0]["final"] == "mine"


def test_the_batchs_folder_knows_every_label(batch, audit, tmp_path):
    batch(lambda _: "Label: bug", "in.jsonl", "out.jsonl", "--label", "bug", "--label", "Legal")
    rows = zip(read_rows(tmp_path / "out.jsonl"), ["ok", "legal", "sales"], strict=True)
    write_rows(tmp_path / "out.jsonl", [each | {"decision": decision} for each, decision in rows])
    result = audit("out.jsonl")
    assert (result.returncode, result.final) == (1, ["bug", "Legal", None])


def test_the_final_answer_never_becomes_a_formula(audit, command, tmp_path):
    audit([row("5", "split", "=1+1") | {"answer": "5"}])
    for out in ("final.csv", "final.xlsx"):
        assert command("audit", "sheet.csv", "--out", out).returncode == 0
    assert (tmp_path / "final.csv").read_text().endswith(",'=1+1\n")
    assert openpyxl.load_workbook(tmp_path / "final.xlsx").active["G2"].data_type == "s"


def test_no_file_but_its_own_is_overwritten(audit, command, tmp_path):
    audit([row("bug", "sample", "ok")])
    (tmp_path / "link.csv").symlink_to("sheet.csv")
    (tmp_path / "mine.csv").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.glob("*.csv")}
    for out, cause in [("sheet.csv", "is the input"), ("link.csv", "is the input"), ("mine.csv", "Move it")]:
        assert cause in command("audit", "sheet.csv", "--out", out).stderr
    assert {path: path.read_bytes() for path in before} == before
    assert audit([row("bug", "sample")]).final == [None]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("id,text\n1,Help\n", "a column `decision`"), ("key,decision\nbug,ok\n", "no column `check`")],
)
def test_another_table_is_refused(audit, tmp_path, content, cause):
    (tmp_path / "other.csv").write_text(content)
    result = audit("other.csv")
    assert (result.returncode, cause in result.stderr, "batch" in result.stderr) == (1, True, True)


@pytest.fixture
def checked(batch, tmp_path):
    """A batch's 12 rows, away from its folder. Of the 6 in the sample, the first 2 are corrected."""
    write_rows(tmp_path / "in.jsonl", [{"question": f"Q{number}"} for number in range(12)])
    batch(
        lambda _: "Label: bug", "in.jsonl", "out.jsonl", "--label", "bug", "--label", "legal", "--sample", 6
    )
    rows = read_rows(tmp_path / "out.jsonl")
    sample = [each for each in rows if each["check"] == "sample"]
    for each, decision in zip(sample, ["legal"] * 2 + ["ok"] * 4, strict=True):
        each["decision"] = decision
    return sample + [each for each in rows if not each["check"]]


@pytest.mark.parametrize("mark", ["", "done"])
def test_a_row_stays_in_the_sample_whatever_becomes_of_its_mark(audit, checked, mark):
    result = audit([each | {"check": mark} for each in checked[:2]] + checked[2:])
    upper = pytest.approx(beta.ppf(0.95, 3, 4))
    assert result.counts == {"accepted": 12, "sampled": 6, "wrong": 2, "upper": upper, "to_check": 0}


def test_a_row_that_a_person_marks_does_not_join_the_sample(audit, checked):
    result = audit(checked[:6] + [each | {"check": "sample", "decision": "ok"} for each in checked[6:]])
    assert (result.counts["sampled"], result.counts["accepted"]) == (6, 12)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda rows: rows[2:], "2 of the sample's 6 rows are missing"),
        (lambda rows: rows[:5], "1 of the sample's 6 rows is missing"),
        (lambda rows: [rows[0] | {"sample_number": "", "check": ""}, *rows[1:]], "is missing"),
        (lambda rows: [rows[3], *rows[1:]], "is missing"),
        (lambda rows: [*rows, rows[3]], "copied"),
        (lambda rows: [*rows, rows[3] | {"sample_number": "1 of 1"}], "several batches"),
    ],
)
def test_there_is_no_bound_unless_the_sample_is_as_it_was_drawn(audit, checked, edit, cause):
    result = audit(edit(checked))
    assert (result.counts["upper"], cause in result.stdout, result.returncode) == (None, True, 0)


def test_rows_outside_the_sample_may_be_deleted(audit, checked):
    assert audit(checked[:6]).counts["upper"] == pytest.approx(beta.ppf(0.95, 3, 4))


def test_clearing_its_mark_accepts_no_disputed_or_failed_row(batch, audit, tmp_path):
    replies = ['{"team": "a", "disputed": 1}', '{"team": "a", "disputed": 2}', ValueError("No.")]
    write_rows(tmp_path / "in.jsonl", [{"question": "Q0"}, {"question": "Q1"}])
    batch([*replies, ValueError("No.")], "in.jsonl", "out.jsonl", "--key", "team")
    rows = read_rows(tmp_path / "out.jsonl")
    assert [each["check"] for each in rows] == ["disputed", "error"]
    result = audit([each | {"check": ""} for each in rows])
    assert (result.counts["accepted"], result.counts["to_check"], result.final) == (0, 2, [None, None])


SQL = "SELECT Name\nFROM T WHERE City = 'Oslo'"
FREE_ANSWERS = [
    ("Canberra", None, "Canberra"),
    ("**Canberra.**", None, "Canberra"),
    ("0.5", None, "0.5"),
    ("3.10", None, "3.10"),
    ("$1,200", None, "$1,200"),
    ("Half of it is left, so \\boxed{0.5}", None, "0.5"),
    ("It has $\\boxed{1.4}$ million residents.", None, "1.4 million residents"),
    ("`__init__`", None, "__init__"),
    ("I would fly Lyon/France, as it is nearer.", "Lyon", "Lyon"),
    ("We add the legs.\nAnswer: 2.5 kilometres", None, "2.5 kilometres"),
    (f"Run this:\n```sql\n{SQL}\n```\nIt lists them.", None, SQL),
    ("```python\ndef f(x):\n    return x  # As it is.\n```", None, "def f(x):\n    return x  # As it is."),
    ("Not Sydney: it is (as of 1913) New South Wales, I think.", "new south wales", "New South Wales"),
    ("She was born in the U.S.", "U.S.", "U.S."),
    ("That leaves 0.25, which is less than 3.", "0.25", "0.25"),
    ("A whale is a mammal, so I pick (b) here.", "b", "B"),
    ("Dear all, thank you for the flowers.", "[[LONG]]", "Dear all, thank you for the flowers."),
]


@pytest.mark.parametrize("times", [1, 3], ids=["once", "as often as a label"])
@pytest.mark.parametrize(("answer", "read", "final"), FREE_ANSWERS)
def test_a_free_answer_is_final_as_the_model_wrote_it(batch, audit, tmp_path, answer, read, final, times):
    write_rows(tmp_path / "in.jsonl", [{"question": f"Q{number}"} for number in range(times)])
    batch(lambda _: answer, reading=lambda _: read)
    result = audit([each | {"decision": "ok"} for each in read_rows(tmp_path / "out.jsonl")])
    assert result.final == [final] * times


def test_a_decision_on_a_free_answer_is_final_as_the_person_wrote_it(audit):
    half = row("1/2", "sample", "0.5") | {"answer": "0.5"}
    cities = [row(city.lower(), "sample", "Oslo") | {"answer": city} for city in ("Oslo", "Bergen")]
    for times in (1, 3):
        result = audit([half, *cities] * times)
        assert (result.final, result.counts["wrong"]) == (["0.5", "Oslo", "Oslo"] * times, times)


def test_a_person_may_correct_only_the_case(audit):
    assert audit([row("mcewan", "split", "McEwan") | {"answer": "Mcewan"}]).final == ["McEwan"]


def test_a_key_that_a_spreadsheet_took_for_a_date(audit):
    assert audit([row("02-Jan") | {"answer": "0.5"}]).final == ["0.5"]


def test_a_label_is_final_as_it_was_declared(audit):
    assert audit([row("bug") | {"answer": "Label: BUG"}]).final == ["bug"]
    assert audit([row("bug") | {"answer": "BUG"}], "--label", "bug", "--label", "legal").final == ["bug"]
