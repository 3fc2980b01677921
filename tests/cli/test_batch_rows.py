"""What `think-twice batch` asks about a row, and what it leaves alone."""

import json

import openpyxl
import pytest

from helpers import read_rows, write_rows
from think_twice.runs.tables import read_table

ONCE = ("--max-rounds", 1)


def asked(result):
    return [prompt[-1].text for prompt in result.prompts]


@pytest.mark.parametrize("flags", [[], ["--prompt", "{question}"]], ids=["no prompt", "prompt"])
@pytest.mark.parametrize(
    "blank", [{"question": ""}, {"question": " \n\xa0"}, {"question": None}, {"question": float("nan")}, {}]
)
def test_a_blank_row_is_kept_and_never_asked(batch, tmp_path, blank, flags):
    write_rows(tmp_path / "in.jsonl", [{"id": 1, **blank}, {"id": 2, "question": "Q"}])
    result = batch(lambda _: "yes", "in.jsonl", "out.jsonl", *flags)
    assert (result.returncode, set(asked(result))) == (0, {"Q"})
    rows = [
        (row["id"], row["answer"], row["check"], row["error"]) for row in read_rows(tmp_path / "out.jsonl")
    ]
    assert rows == [(1, None, "blank", None), (2, "yes", "sample", None)]
    assert "  | Q\n" in result.stderr
    assert "Check 1 of 2 rows: 1 blank." in result.stdout


def test_a_row_with_some_of_its_cells_is_asked(batch, tmp_path):
    (tmp_path / "in.csv").write_text("id,subject,body,team\n1,Refund,,a\n2,,,b\n")
    result = batch(lambda _: "yes", "in.csv", "out.csv", "--prompt", "{subject}: {body}", *ONCE)
    assert asked(result) == ["Refund: "]
    assert "Not shown to the model: team." in result.stderr


def test_an_extra_column_is_listed_and_not_guessed_at(batch, tmp_path):
    (tmp_path / "in.csv").write_text("question,story,who\nA?,A long story about five pears,x\nA?,,y\nB?,,z\n")
    result = batch(lambda _: "yes", "in.csv", "out.csv", *ONCE)
    assert asked(result) == ["A?", "A?", "B?"]
    assert "Not shown to the model: story, who." in result.stderr


@pytest.mark.parametrize(
    "name",
    ["What didn't work?", "Q1: Why, or why not?", "2024", "1. Your view", 'The "best" part', "Two\nlines"],
)
@pytest.mark.parametrize("beside", ["", "{id} "])
def test_any_columns_name_can_be_filled_in(batch, tmp_path, name, beside):
    book = openpyxl.Workbook()
    book.active.append(["id", name])
    book.active.append([7, "The lift"])
    book.save(tmp_path / "in.xlsx")
    prompt = f'{beside}{{{" ".join(name.split())}}} as {{"id": 1}}'
    result = batch(lambda _: "yes", "in.xlsx", "out.csv", "--prompt", prompt, *ONCE)
    assert asked(result) == [f'{beside and "7 "}The lift as {{"id": 1}}']


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ("{price:.2f}", "Write {price}"),
        ("{item} {price:,}", "Write {price}"),
        ("{item} {price: >8}", "Write {price}"),
        ("{item!r}", "Write {item}"),
        ("{item} {Price:%d %B}", "Write {Price}"),
        ("{item} {prices:.2f}", "names `prices:.2f`"),
        ("{item} {Why didn't it sel?}", "names `Why didn't it sel?`"),
    ],
)
def test_braces_that_were_meant_to_be_filled_are_never_sent(batch, tmp_path, prompt, cause):
    (tmp_path / "in.csv").write_text("item,price,Why didn't it sell?\nkettle,24.5,Rust\n")
    result = batch([], "in.csv", "out.csv", "--prompt", prompt)
    assert (result.returncode, result.prompts) == (1, [])
    assert cause in result.stderr


@pytest.mark.parametrize(
    "plain",
    [
        '{"price": 1}',
        '{"price":1}',
        "{price: a number}",
        "{'item': 'x'}",
        "{}",
        "{price: }",
        "{'price':1}",
        "{1, 2}",
    ],
)
def test_other_braces_are_plain_text(batch, tmp_path, plain):
    (tmp_path / "in.csv").write_text("item,price\nkettle,24.5\n")
    result = batch(lambda _: "yes", "in.csv", "out.csv", "--prompt", f"{{item}} {plain}", *ONCE)
    assert asked(result) == [f"kettle {plain}"]


@pytest.mark.parametrize("out", ["out.csv", "out.jsonl", "out.json", "out.parquet"])
def test_a_code_keeps_its_zeros_in_the_prompt_and_in_every_format(batch, tmp_path, out):
    shown = {
        (1360, "00000"): "01360",
        (123456, "00000"): "123456",
        (13601234, r"00000\-0000"): "01360-1234",
        (42, '"INV-"0000;@'): "INV-0042",
        (7, "General"): "7",
        (8, "0.00"): "8",
    }
    book = openpyxl.Workbook()
    book.active.append(["question"])
    for number, (value, number_format) in enumerate(shown, 2):
        book.active.cell(number, 1, value).number_format = number_format
    book.save(tmp_path / "in.xlsx")
    result = batch(lambda _: "yes", "in.xlsx", out, *ONCE)
    written = [str(row.cells["question"]) for row in read_table(tmp_path / out, ["question"])]
    assert written == asked(result) == list(shown.values())


def test_a_workbook_opens_with_its_header_frozen_and_filters_on(batch, tmp_path):
    batch(lambda _: "yes", "in.jsonl", "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", "A1:J4")


def test_a_new_column_never_renames_an_old_one(batch, tmp_path):
    write_rows(tmp_path / "in.jsonl", [{"question": "Q", "Decision": "mine", "think_twice_check": "mine"}])
    batch()
    (row,) = read_rows(tmp_path / "out.jsonl")
    assert list(row)[3:] == [
        *("answer", "key", "agreement", "output_tokens", "error"),
        *("sample_number", "think_twice_think_twice_check", "rival", "think_twice_decision"),
    ]


def sampled(tmp_path):
    return {row["question"] for row in read_rows(tmp_path / "out.jsonl") if row["check"] == "sample"}


def test_the_sample_is_a_tenth_and_stays_the_same_rows(batch, tmp_path):
    questions = [{"question": f"Q{number}"} for number in range(41)]
    write_rows(tmp_path / "in.jsonl", questions)
    batch()
    first = sampled(tmp_path)
    assert len(first) == 5
    assert first != {f"Q{number}" for number in range(5)}

    write_rows(tmp_path / "in.jsonl", questions[::-1])
    batch([], "in.jsonl", "out.jsonl", "--sample", 12)
    assert (len(sampled(tmp_path)), first < sampled(tmp_path)) == (12, True)
    assert "pass --sample N" in batch([], "in.jsonl", "out.jsonl", "--sample", 0).stdout
    assert sampled(tmp_path) == set()


def test_the_sample_has_at_most_200_rows(batch, tmp_path):
    write_rows(tmp_path / "in.jsonl", [{"question": "Q"}])
    batch()
    answers = tmp_path / "out.jsonl.run/answers.jsonl"
    outcome = json.loads(answers.read_text())
    write_rows(answers, [outcome | {"job": f"{outcome['job'][:-1]}{number}"} for number in range(1, 2101)])
    write_rows(tmp_path / "in.jsonl", [{"question": "Q"}] * 2100)
    assert "check the 200 marked" in batch([]).stdout


@pytest.mark.parametrize(("streak", "calls"), [(3, 3), ("none", 4)])
def test_a_row_may_need_a_longer_streak(batch, tmp_path, streak, calls):
    write_rows(tmp_path / "in.jsonl", [{"question": "Q"}])
    flags = ["--max-rounds", 4, "--converge-after", streak]
    assert len(batch(lambda _: "7", "in.jsonl", "out.jsonl", *flags).prompts) == calls
    assert "its converge_after is" in batch([], "in.jsonl", "out.jsonl", *flags[:2]).stderr
