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
    ],
)
def test_the_header_and_the_delimiter_are_found(tmp_path, content, rows):
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode())
    assert [row.cells for row in format_of(path).read(path, ["question"])] == rows
