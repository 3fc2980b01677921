import pytest

from think_twice.runs.tables import format_of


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
def test_the_header_and_the_delimiter_are_found(tmp_path, content, rows):
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode())
    assert [row.cells for row in format_of(path).read(path, ["question"])] == rows


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Cost of £5?"),
        ("cp1253", "Ποια είναι η πρωτεύουσα"),
        ("cp1254", "Türkiye’nin başkenti neresidir? Kaç kişi yaşıyor?"),
        ("cp1256", "ما هي عاصمة فرنسا"),
        ("mac-roman", "Quelle est la capitale préférée des élèves?"),
    ],
)
def test_excels_encodings(tmp_path, encoding, text):
    path = tmp_path / "table.csv"
    path.write_bytes(f"question;answer\r\n{text};x\r\n".encode(encoding))
    assert [row.cells["question"] for row in format_of(path).read(path, ["question"])] == [text]
