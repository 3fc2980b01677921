import pytest

from think_twice.text.json_text import canonical_json, object_in


@pytest.mark.parametrize(
    "text",
    [
        '{"a": [1]}',
        "This is an essay. " * 200 + '\n```json\n{"a": [1]}\n```\n',
        '```python\nprint(found)\n```\nIt prints:\n```\n{"a": [1]}\n```',
    ],
    ids=len,
)
def test_json_is_read_bare_or_fenced(text):
    assert object_in(text) == {"a": [1]}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "5",
        '{"a": ',
        "[" * 100_000,
        "[" * 101 + "]" * 101,
        f"[{'9' * 5000}]",
        "```json\n[1]\n```\nor\n```json\n[2]\n```",
    ],
    ids=len,
)
def test_other_text_is_not_json(text):
    assert object_in(text) is None


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ('{"b": 1.0, "a": "\\u00e9"}', '{"a":"é","b":1}', True),
        ("[1e3, -0.0, 0.50]", "[1000, 0, 0.5]", True),
        ("[" * 100 + "]" * 100, "[ " * 100 + "]" * 100, True),
        ("[true]", "[1]", False),
        ('["1"]', "[1]", False),
        ("[0.10000000000000000001]", "[0.1]", False),
        ("[9007199254740993.0]", "[9007199254740992]", False),
        ("[1e999]", "[2e999]", False),
        ("[1e-99999999999999999999]", "[0]", False),
    ],
    ids=lambda each: str(each)[:20],
)
def test_equal_values_have_one_spelling_and_unequal_ones_two(a, b, same):
    assert (canonical_json(object_in(a)) == canonical_json(object_in(b))) == same
