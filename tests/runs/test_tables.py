import openpyxl
import pytest

from think_twice.runs.tables import format_of


@pytest.fixture
def read(tmp_path):
    def cells(content, name="table.csv", encoding=None):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return [row.cells for row in format_of(path).read(path, ["question"], encoding)]

    return cells


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("question\nOne, two; or three?\n", [{"question": "One, two; or three?"}]),
        ('id, question\n1, "A, or B?"\n', [{"id": "1", "question": "A, or B?"}]),
        ("Question\nid|question\n1|Q\n", [{"id": "1", "question": "Q"}]),
        ("Question,draft 2\n\nid,question,n\n1,Q,2\n", [{"id": "1", "question": "Q", "n": "2"}]),
        (
            "id,question,\r1,Q,\r,,\rID,Question,\r2,R\r",
            [{"id": "1", "question": "Q"}, {"id": "2", "question": "R"}],
        ),
        (",,question\n1,2,Q\n", [{"": "1", "Column 2": "2", "question": "Q"}]),
        ("question,answer,A,B\nQ,A,x,A\n", [{"question": "Q", "answer": "A", "A": "x", "B": "A"}]),
        ("id,question,A,B\n1,Q,x,A\n", [{"id": "1", "question": "Q", "A": "x", "B": "A"}]),
    ],
)
def test_the_header_and_the_delimiter_are_found(read, content, rows):
    assert read(content) == rows


@pytest.mark.parametrize(
    "row", ["Question, can I return this?", "Hi; question; why?", "Question | a", "Question"]
)
@pytest.mark.parametrize("above", [[], ["Where is it?"]])
def test_a_row_of_one_column_is_not_taken_for_the_header(read, above, row):
    rows = [*above, row, "Hello, is it open?"]
    assert read("\n".join(["question", *rows])) == [{"question": each} for each in rows]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("question\nWhere?\nQuestion,can I return this?\n", "line 3 could be the header or a row"),
        ("question\nWhere?\nQuestion, comment, or complaint?\n", "line 3 could be the header or a row"),
        ("id,question,,n\n,Q,note,\n", "line 2 could be a row or a part of the header"),
        ("ticket\nWhere?\nQuestion, can I return this?\nWhy?\n", "no header row"),
        ('id\tquestion\n1\t"Great\n2\tDied\n3\tOnly 5"\n4\tFine\n', "line 2: a quoted cell"),
        ('id\tquestion\tn\n1\tQ\t1\n2\t"Great\t1\n\n3\tNone\n4\t5"\t1\n', "line 3: a quoted cell"),
        ('id\tquestion\tsize\n1\t"Great\t5"\n', "line 2: a quoted cell"),
    ],
)
def test_what_could_lose_a_row_is_refused(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content, "table.txt")


@pytest.mark.parametrize(
    "text", ["\x1b[32mGreen\x1b[0m", "A\x07\x08\x0c\x1a", "A\x00B", "\x1b[1mCafé", "+AGE- ~{"]
)
def test_control_characters_do_not_hide_the_encoding(read, text):
    assert read(f"id,question\n1,{text}\n") == [{"id": "1", "question": text}]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("id,Scores,,question\n,Speed,Price,\n1,2,3,Q\n", ["id", "Speed", "Price", "question"]),
        ("id,question,Scores,\nid,question,Speed,Price\n1,Q,2,3\n", ["id", "question", "Speed", "Price"]),
        (
            "question,May,,June,\n,In,Out,In,Out\nQ,1,2,3,4\n",
            ["question", "May In", "May Out", "June In", "June Out"],
        ),
        ('id,question\nId,Why?\n"{""ImportId"":""a""}","{""ImportId"":""b""}"\n1,Q\n', ["id", "question"]),
        ("id,question,Stars\n,Open-Ended Response,Response\n1,Q,5\n", ["id", "question", "Stars"]),
    ],
    ids=["groups", "repeated names", "shared names", "Qualtrics", "SurveyMonkey"],
)
def test_a_header_may_take_several_rows(read, content, names):
    (row,) = read(content)
    assert (list(row), row["question"]) == (names, "Q")


def test_a_workbooks_header_may_be_merged_over_several_rows(read, tmp_path):
    book = openpyxl.Workbook()
    for row in [["question", "2024"], [None, "Scores"], [None, "Speed", "Price"], ["Q", 2, 3]]:
        book.active.append(row)
    for cells in ["A1:A3", "B1:C1", "B2:C2"]:
        book.active.merge_cells(cells)
    book.save(tmp_path / "saved.xlsx")
    content = (tmp_path / "saved.xlsx").read_bytes()
    assert read(content, "table.xlsx") == [{"question": "Q", "Speed": 2, "Price": 3}]


@pytest.mark.parametrize("text", ["Two\nlines", "A\ttab", "Three\nlines\nand\ta\ttab"])
def test_a_tsv_cell_may_be_quoted(read, text):
    assert read(f'id\tquestion\n1\t"{text}"\n', "table.tsv") == [{"id": "1", "question": text}]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-8", "20 °C"),
        ("utf-16", "20 °C"),
        ("cp1253", "Ποια είναι η πρωτεύουσα"),
        ("cp932", "日本の首都はどこですか"),
    ],
)
def test_an_encoding_that_is_plain_to_see_is_detected(read, encoding, text):
    assert read(f"question;answer\r\n{text};x\r\n".encode(encoding))[0]["question"] == text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Is it 20 °C or 20 °F?"),
        ("cp1252", "Cost of £5?"),
        ("cp1254", "Türkiye’nin başkenti neresidir? Kaç kişi yaşıyor?"),
        ("mac-roman", "Quelle est la capitale préférée des élèves?"),
    ],
)
def test_any_other_encoding_must_be_named(read, encoding, text):
    content = f"question;answer\r\n{text};x\r\n".encode(encoding)
    for wrong in (None, "utf-8", "no-such-encoding"):
        with pytest.raises(ValueError, match="--encoding"):
            read(content, encoding=wrong)
    assert read(content, encoding=encoding)[0]["question"] == text
