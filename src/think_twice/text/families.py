"""The tokens with which each family of models marks its reasoning, its answer and the end of its turn."""

import re
from typing import NamedTuple


class Family(NamedTuple):
    """How one family opens and closes its reasoning."""

    opener: re.Pattern[str]
    closer: re.Pattern[str]
    needs_opener: bool
    """Most chat templates put the opener in the prompt, so for most a closer alone is enough."""


def _family(opener: str, closer: str, *, needs_opener: bool = False) -> Family:
    return Family(re.compile(opener), re.compile(closer), needs_opener)


FAMILIES = (
    _family("<think>", "</think>"),  # DeepSeek-R1, QwQ, Qwen3, GLM, Kimi K2, Phi-4, AM, Hunyuan
    _family("<thinking>", "</thinking>"),
    _family("<thought>", "</thought>"),  # EXAONE Deep
    _family("<mm:think>", "</mm:think>"),  # MiniMax-M3
    _family("<seed:think>", "</seed:think>"),  # Seed-OSS
    _family("<longcat_think>", "</longcat_think>"),  # LongCat
    _family(r"\[THINK\]", r"\[/THINK\]"),  # Magistral
    _family("◁think▷", "◁/think▷"),  # Earlier Kimi models
    _family(r"<\|open\|>think<\|sep\|>", r"<\|close\|>think<\|sep\|>"),  # Kimi K3
    _family(r"<\|channel>thought", r"<channel\|>"),  # Gemma 4
    _family(r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # Sky-T1, OpenThinker
    _family(r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere's Command
    _family(r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    _family(r"\AHere are my reasoning steps:", r"\[BEGIN FINAL RESPONSE\]"),  # Apriel
    _family(  # gpt-oss
        r"<\|(?:start\|>assistant<\|)?channel\|>(?:analysis|commentary)(?:<\|message\|>)?",
        r"<\|(?:end\|><\|)?(?:start\|>assistant<\|)?channel\|>final"
        r"(?: ?<\|constrain\|>\w{1,20})?<\|message\|>",
    ),
    _family(  # gpt-oss, from a server that skips its special tokens
        r"\Aanalysis(?=(?:We|The|User|I|Need|Let|Okay|This)\b)", "assistantfinal"
    ),
    _family(  # Granite
        r"\AHere(?: is|['’]s) my thought process:", r"Here(?: is|['’]s) my response:", needs_opener=True
    ),
)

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
