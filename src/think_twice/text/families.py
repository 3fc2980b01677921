"""The tokens with which each family of models marks its reasoning, its answer and the end of its turn."""

import re
from typing import NamedTuple


class Family(NamedTuple):
    """How one family opens and closes its reasoning."""

    opener: re.Pattern[str]
    closer: re.Pattern[str]
    signs: tuple[str, ...]
    """Its tags hold one of these. Plain text is much quicker to look for than a pattern."""
    opening: str | None = None
    """How the text begins, if the opener has no sign because it only counts there."""
    needs_opener: bool = False
    """Most chat templates put the opener in the prompt, so for most a closer alone is enough."""


def _family(opener: str, closer: str) -> Family:
    """One whose tags are always written in just this way."""
    return Family(re.compile(re.escape(opener)), re.compile(re.escape(closer)), signs=(opener, closer))


FAMILIES = (
    _family("<think>", "</think>"),  # DeepSeek-R1, QwQ, Qwen3, GLM, Kimi K2, Phi-4, AM, Hunyuan
    _family("<thinking>", "</thinking>"),
    _family("<thought>", "</thought>"),  # EXAONE Deep
    _family("<mm:think>", "</mm:think>"),  # MiniMax-M3
    _family("<seed:think>", "</seed:think>"),  # Seed-OSS
    _family("<longcat_think>", "</longcat_think>"),  # LongCat
    _family("[THINK]", "[/THINK]"),  # Magistral
    _family("◁think▷", "◁/think▷"),  # Earlier Kimi models
    _family("<|open|>think<|sep|>", "<|close|>think<|sep|>"),  # Kimi K3
    _family("<|channel>thought", "<channel|>"),  # Gemma 4
    _family("<|begin_of_thought|>", "<|end_of_thought|>"),  # Sky-T1, OpenThinker
    _family("<|START_THINKING|>", "<|END_THINKING|>"),  # Cohere's Command
    _family("<|inner_prefix|>", "<|inner_suffix|>"),  # Apertus
    Family(  # Apriel
        re.compile(r"\AHere are my reasoning steps:"),
        re.compile(r"\[BEGIN FINAL RESPONSE\]"),
        signs=("[BEGIN FINAL RESPONSE]",),
        opening="Here are my",
    ),
    Family(  # gpt-oss
        re.compile(r"<\|(?:start\|>assistant<\|)?channel\|>(?:analysis|commentary)(?:<\|message\|>)?"),
        re.compile(
            r"<\|(?:end\|><\|)?(?:start\|>assistant<\|)?channel\|>final"
            r"(?: ?<\|constrain\|>\w{1,20})?<\|message\|>"
        ),
        signs=("<|channel|>",),
    ),
    Family(  # gpt-oss, from a server that skips its special tokens
        re.compile(r"\Aanalysis(?=(?:We|The|User|I|Need|Let|Okay|This)\b)"),
        re.compile("assistantfinal"),
        signs=("assistantfinal",),
        opening="analysis",
    ),
    Family(  # Granite
        re.compile(r"\AHere(?: is|['’]s) my thought process:"),
        re.compile(r"Here(?: is|['’]s) my response:"),
        signs=(),
        opening="Here",
        needs_opener=True,
    ),
)


_ROW_OF_SIGN = {sign: row for row, family in enumerate(FAMILIES) for sign in family.signs}
_ROW_OF_OPENING = {family.opening: row for row, family in enumerate(FAMILIES) if family.opening}
_OPENINGS = tuple(_ROW_OF_OPENING)
# With one first character, this is a single quick pass over the text.
_SIGN_IN_ANGLES = re.compile("|".join(re.escape(sign) for sign in _ROW_OF_SIGN if sign.startswith("<")))
_OTHER_SIGNS = [sign for sign in _ROW_OF_SIGN if not sign.startswith("<")]


def families_in(text: str) -> list[Family]:
    """Those whose tags a stripped text may hold."""
    # One character is found far more quickly than several, and most text has no "<" or "[" at all.
    signs = _SIGN_IN_ANGLES.findall(text) if "<" in text else []
    for sign in _OTHER_SIGNS:
        if sign[0] in text and sign in text:
            signs.append(sign)
    if not signs and not text.startswith(_OPENINGS):
        return []
    rows = {_ROW_OF_SIGN[sign] for sign in signs}
    rows.update(row for opening, row in _ROW_OF_OPENING.items() if text.startswith(opening))
    return [FAMILIES[row] for row in sorted(rows)]


WRAPPERS = (
    ("<answer>", "</answer>"),
    ("<response>", "</response>"),
    ("<|begin_of_solution|>", "<|end_of_solution|>"),
    ("<|open|>response<|sep|>", "<|close|>response<|sep|>"),
    ("<|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|START_TEXT|>", "<|END_TEXT|>"),
)
"""What some families put around the whole answer."""

BOX_TOKENS = re.compile(r"<\|begin_of_box\|>((?:(?!<\|(?:begin|end)_of_box\|>).)*+)<\|end_of_box\|>", re.S)
"""What GLM's vision models put around the value within their answer."""

END_OF_TURN = (
    "<|im_end|>",  # Qwen, SmolLM and others that use ChatML
    "<|endoftext|>",
    "<|eot_id|>",  # Llama 3
    "<|eom_id|>",
    "<|end_of_text|>",
    "<|eot|>",  # Llama 4
    "</s>",  # Llama 2, Mistral
    "<eos>",  # Gemma
    "<end_of_turn>",
    "<turn|>",
    "<|end|>",  # Phi, gpt-oss
    "<|return|>",
    "<｜end▁of▁sentence｜>",  # DeepSeek
    "<|EOT|>",
    "<|user|>",  # GLM
    "<|END_OF_TURN_TOKEN|>",  # Cohere
    "<|close|>message<|sep|>",  # Kimi K3
    "[|endofturn|]",  # EXAONE
    "<seed:eos>",
    "<|eos|>",  # Hunyuan
    "<|end_of_turn|>",  # OpenChat
    "<|assistant_end|>",  # Apertus
    "[END FINAL RESPONSE]",  # Apriel
)
"""What a server that does not know its model's template leaves at the end of a reply."""
