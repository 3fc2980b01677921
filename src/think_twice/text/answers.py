"""Find the comparable value of an answer.

Equality is cautious: a false "different" costs a round, and a false "same" costs accuracy.
"""

import ast
import json
import re
import warnings
from decimal import Decimal
from typing import Any, NamedTuple

from think_twice.text.notation import normalise, undecorate

_MAX_PARSED_CODE = 20_000  # Characters. Longer programs compare as text.
_MAX_SHORT_REPLY = 60
_MAX_LEAD_IN = 80  # Prose this short beside code only introduces it.
_ENDING = 600  # Characters in which a closing statement is sought.

_BOX_OR_BRACE = re.compile(r"(\\(?:boxed|fbox) ?\{)|\\[\\{}]|(\{)|(\})")
_PART_LABEL = re.compile(
    r"(?:^|\s)[*#]{0,3}(?:\(([a-h]|[ivx]{1,4})\)|(?i:part|question) \(?(\w{1,3})\b)"
    r"|^[ *#]{0,6}(?:([a-h])[.)]|\(?(\d)[.)](?=[^\n]{0,200}\Z))",
    re.M,
)
_LIST_JOINT = re.compile(r"(?:[\s$,;]|\\[(),;]|\\q?quad|\\text\{|\}|and|or|\w ?=){1,30}")
_FENCE_LINE = re.compile(r"^[ \t]{0,8}(`{3,})([^`\n]{0,40})$", re.M)
_SHELLS = ("bash", "sh", "shell", "console", "zsh", "powershell")
_STATEMENT = re.compile(
    r"(?<!previous )(?<!earlier )(?:\b(?:answer|(?:correct|final) (?:option|choice))\**"
    r"(?: is\b\**:?|\s?:|(?<=\*)\n)|答案(?:是|为|[:：])[:：]?)[\s*]{0,8}",
    re.I,
)
_STATED_CHOICE = re.compile(
    r"(?:(?i:option|choice) )?[*$]{0,2}(?:\(?([A-J])\)|([A-J])(?=[*$]{0,2}(?:$|[,:]|\.(?! ?[a-z])| because)))"
    r"(?![*$]{0,2},? ?(?:and|or|,|&) ?[*(]{0,3}[A-J]\b)"
)
_SENTENCE_END = re.compile(r"(?<!\b[A-Za-z])(?<!\b[DMS][rt])\.\s+(?=[A-Z])|。|\n")
_SECOND_THOUGHTS = re.compile(r"\b(?:wait|actually|but|however|instead|wrong|mistake)\b", re.I)
_CAPITALISED = re.compile(r"(?<![\\\w])(?:[A-Z][a-z]{2,})\b")
_TAGGED_ENDING = re.compile(r"<answer>([^<]{1,200})</answer>\Z")

# An endorsement may use only these words, so it cannot hold a value, a doubt or a negation.
_ENDORSEMENT_WORDS = re.compile(
    r"(?:\b(?:yes|ok|okay|i|i've|have|my|the|assistant's|assistant|previous|prior|earlier|original|last"
    r"|answer|response|solution|is|was|it|that|and|so|by|with|as|indeed|still|already|after|upon|again"
    r"|carefully|careful|review|reviewing|reviewed|re|double|checking|checked|verified|can|confirm"
    r"|confirmed|correct|right|accurate|valid|stand|stands|holds|remains|unchanged|agree"
    r"|no changes?(?: are| is)?(?: needed| required| necessary)?)\b|[\s.,;!*-])+"
)
_ENDORSED = re.compile(r"(?:previous|prior|earlier|original|my last|by my) (?:answer|response|solution)")
_APPROVAL = re.compile(r"correct|right|accurate|valid|stand|holds|unchanged|agree|confirm")
_CHINESE_ENDORSEMENT = re.compile(r"我?(?:之前|先前|上一?次)的?(?:答案|回答)是?(?:正确|对)的?[。.]?")


class Comparable(NamedTuple):
    """All that `same_answer` reads from one answer."""

    value: str
    name: str | None = None
    is_key: bool = True

    def matches(self, other: "Comparable") -> bool:
        names_fit = None in (self.name, other.name) or self.name == other.name
        return self.value == other.value and self.is_key == other.is_key and names_fit


def answer_key(text: str) -> str | None:
    r"""The comparable value of a stripped answer, or `None` for long prose.

    That is JSON or code where it is the substance of the reply, the last `\boxed{}` (every box,
    for labelled parts), a stated final answer or choice, or a short whole reply.
    """
    found = comparable(text)
    return found.value if found.is_key else None


def same_answer(a: str, b: str) -> bool:
    """Whether two stripped answers have the same key, or the same text where they have none."""
    return comparable(a).matches(comparable(b))


def comparable(text: str) -> Comparable:
    text = text.strip()
    if key := _json_key(text):
        return Comparable(key)
    prose, blocks = split_code(text)
    if boxes := final_boxes(prose):
        values = [normalise(box) for box in boxes]
        if len(values) > 1:
            return Comparable("; ".join(f"{name}={value}" if name else value for name, value in values))
        name, value = values[0]
    elif _is_substance(blocks, prose):
        return Comparable("\n\n".join(_code_key(*block) for block in blocks))
    elif stated := stated_value(text):
        name, value = normalise(_CAPITALISED.sub(lambda word: word[0].lower(), stated))
    else:
        name, value = None, ""
    return Comparable(value, name) if value else Comparable(" ".join(text.split()), is_key=False)


class Conclusion(NamedTuple):
    source: str


def find_conclusion(text: str) -> Conclusion:
    prose, blocks = split_code(text)
    if is_json(text):
        return Conclusion("json")
    if final_boxes(prose):
        return Conclusion("stated")
    if _is_substance(blocks, prose):
        return Conclusion("code")
    stated = stated_value(text)
    return Conclusion("prose" if stated is None else "whole" if stated == text else "stated")


def json_value(text: str) -> Any:
    """The value of an answer whose substance is JSON, bare or fenced. Raises `ValueError` for any other."""
    prose, blocks = split_code(text)
    source = blocks[0][1] if len(blocks) == 1 and _is_substance(blocks, prose) else text
    if _json_key(source.strip()) is None:
        raise ValueError("The answer is not a JSON object or array.")
    return json.loads(source)


def is_json(text: str) -> bool:
    """Whether the substance of an answer is a JSON object or array, bare or fenced."""
    try:
        json_value(text)
    except ValueError:
        return False
    return True


def is_sentence(text: str) -> bool:
    """Whether an answer is a sentence or prose, and not a value."""
    source = find_conclusion(text.strip()).source
    return source == "prose" or (source == "whole" and len(text.split()) > 3)


def is_endorsement(text: str) -> bool:
    """Whether `text` says that the previous answer is right, and nothing else."""
    if len(text) > 200:
        return False
    text = text.lower().replace("’", "'")
    if _CHINESE_ENDORSEMENT.fullmatch(text):
        return True
    rest = _ENDORSEMENT_WORDS.sub("", text)
    gives_a_value = re.search(r"\b(?:is|was) (?:yes|ok|okay|i)\b", text)
    return not rest and not gives_a_value and bool(_ENDORSED.search(text) and _APPROVAL.search(text))


def split_code(text: str) -> tuple[str, list[tuple[str, str]]]:
    """The text outside fenced blocks, and each block's language and code."""
    prose, blocks, position, opener = [], [], 0, None
    for fence in _FENCE_LINE.finditer(text):
        if opener is None:
            opener = fence
        elif len(fence[1]) >= len(opener[1]) and not fence[2].strip():
            prose.append(text[position : opener.start()])
            blocks.append((opener[2].strip().lower(), text[opener.end() + 1 : fence.start()].rstrip()))
            position, opener = fence.end(), None
    return "".join([*prose, text[position:]]), blocks


def final_boxes(text: str) -> list[str]:
    """The contents of the last box, after those of any other parts of the same answer."""
    parts: dict[str, list[str]] = {}
    label, position = "", 0
    for start, content, end in _boxes(text):
        gap = text[position:start]
        if labels := _PART_LABEL.findall(gap):
            label = "".join(labels[-1])
        if label in parts and len(gap) < 100 and _LIST_JOINT.fullmatch(gap):
            parts[label].append(content)
        else:
            parts[label] = [content]
        position = end
    if len(parts) > 1:
        parts.pop("", None)
    return [box for part in parts.values() for box in dict.fromkeys(part)]


def stated_value(text: str) -> str | None:
    """The value that a reply closes by stating, or all of a short reply."""
    ending = text[-_ENDING:]
    if tagged := _TAGGED_ENDING.search(ending):
        return tagged[1]
    if statements := list(_STATEMENT.finditer(ending)):
        rest = ending[statements[-1].end() :]
        value, *after = _SENTENCE_END.split(rest, maxsplit=1)
        following = "".join(after).strip()
        is_one_of_many = len(statements) > 1 and len(_PART_LABEL.findall(ending)) > 1
        if not _SECOND_THOUGHTS.search(rest) and not is_one_of_many:
            if choice := _STATED_CHOICE.match(value):
                return choice[1] or choice[2]
            value = undecorate(value.rstrip(" .*") if value.count("**") == 1 else value)
            # "The answer is complicated." may open an essay; only a number is trusted to be all.
            starts_a_list = rest.startswith("1. ") and "\n" in rest
            closes = not following or (re.fullmatch(r"-?[\d.,/]+", value) and not starts_a_list)
            if closes and 0 < len(value) <= _MAX_SHORT_REPLY:
                return value
    return text if len(text) <= _MAX_SHORT_REPLY and "\n" not in text else None


def _boxes(text: str) -> list[tuple[int, str, int]]:
    """Each outermost box, as its start, content and end; none if the last one never closes."""
    if "\\boxed" not in text and "\\fbox" not in text:
        return []
    boxes, depth, start, content_start = [], 0, 0, 0
    for token in _BOX_OR_BRACE.finditer(text):
        if not depth:
            if token[1]:
                depth, start, content_start = 1, token.start(), token.end()
        elif token[3]:
            depth -= 1
            if not depth and (content := text[content_start : token.start()].strip()):
                boxes.append((start, content, token.end()))
        elif token[1] or token[2]:
            depth += 1
    return [] if depth else boxes


def _is_substance(blocks: list[tuple[str, str]], prose: str) -> bool:
    code = "\n".join(code for _, code in blocks)
    words = len(prose.strip())
    if not code.strip():
        return False
    if all(language in _SHELLS for language, _ in blocks):  # Commands often end a piece of advice.
        return len(code) >= 2 * words
    return words <= _MAX_LEAD_IN or len(code) >= (words / 4 if code.count("\n") >= 8 else words)


def _code_key(language: str, code: str) -> str:
    if language in ("", "json") and (key := _json_key(code.strip())):
        return key
    if language in ("", "py", "python", "python3") and len(code) <= _MAX_PARSED_CODE:
        try:
            with warnings.catch_warnings(action="ignore"):  # The parser warns about the model's escapes.
                return ast.unparse(ast.parse(code))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            pass
    return code


def _json_key(text: str) -> str | None:
    if not text.startswith(("{", "[")):
        return None
    try:
        value = json.loads(text, parse_float=_json_number)
        return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    except (ValueError, ArithmeticError, RecursionError):
        return None


def _json_number(text: str) -> float:
    number = float(text)
    if Decimal(repr(number)) != Decimal(text):
        raise ValueError("A float would round this number, and make unequal ones equal.")
    return int(Decimal(text)) if number.is_integer() else number
