"""Each entry point on a real reasoning model. The questions are easy, as it is small."""

import json

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from pydantic import BaseModel

from guides import MODELS_URL, InATerminal
from helpers import ROOT, cli, code_blocks, re_ask
from think_twice import ThinkTwiceMiddleware, create_think_twice, with_think_twice

pytestmark = pytest.mark.live
SUM = "What is 17 times 6? Think briefly, and reply with only the number in \\boxed{}."


class Prompts(BaseCallbackHandler):
    def __init__(self):
        self.texts = []

    def on_chat_model_start(self, serialized, messages, **kwargs):
        self.texts.append(messages[0][-1].text)


def test_the_graph_drops_real_reasoning_and_asks_again(thinking):
    prompts, graph = Prompts(), create_think_twice(thinking, keep_reasoning=True)
    output = graph.invoke({"messages": SUM}, {"callbacks": [prompts]})
    record, first = output["think_twice"], output["think_twice"]["rounds"][0]
    assert (record["key"], record["agreement"], output["messages"][-1].text) == (
        "102",
        "repeated",
        first["answer"],
    )
    assert prompts.texts[:2] == [SUM, SUM + re_ask(first["answer"])]
    assert len(first["reasoning"]) > 50


def test_ask_takes_a_second_opinion(url):
    done = cli("ask", SUM, "--model", "smollm3", "--base-url", url, "--json", "--second-opinion")
    record = json.loads(done.stdout)
    assert (record["key"], record["agreement"]) == ("102", "unanimous"), done.stderr


def test_the_middleware_rethinks_the_answer_after_a_tool(quick):
    def stock(item: str) -> str:
        """Count how many of an item are in the warehouse."""
        return "140"

    agent = create_agent(quick, [stock], middleware=[ThinkTwiceMiddleware()])
    *earlier, answer = agent.invoke({"messages": "Use the tool: how many hinges are in the warehouse?"})[
        "messages"
    ]
    assert ("tool" in [each.type for each in earlier], "140" in answer.text) == (True, True)
    assert answer.response_metadata["think_twice"]["calls"] >= 2


def test_a_call_is_confirmed_blind_and_runs_once(quick):
    def refund(order: int, euros: int) -> str:
        """Pay money back to a customer."""
        paid.append((order, euros))
        return "Refunded."

    paid, ours = [], ThinkTwiceMiddleware(confirm_tools=["refund"], when=False)
    messages = create_agent(quick, [refund], middleware=[ours]).invoke(
        {"messages": "Use the tool to refund order 7, for 24 euros."}
    )["messages"]
    assert (paid, messages[1].response_metadata["think_twice"]["stop_reason"]) == ([(7, 24)], "converged")


def test_an_object_is_extracted(quick):
    class Invoice(BaseModel):
        number: str
        total: float

    extractor = with_think_twice(quick, second_opinion=True).with_structured_output(Invoice, include_raw=True)
    output = extractor.invoke("Extract the number and total as JSON. Invoice A-17. Total due: 240.50")
    record = output["raw"].response_metadata["think_twice"]
    assert (output["parsed"].total, "total" in record["disputed"]) == (240.5, False)


def test_the_readmes_examples(url, capsys):
    program = code_blocks(ROOT / "README.md", "python").replace(MODELS_URL, url)
    shown = code_blocks(ROOT / "README.md", "text").replace("\n\n", "\n")

    def printed():
        exec(program, {})
        return capsys.readouterr().out

    assert shown in (printed() for _ in range(4))  # It samples, and now and then leaves the label out.


@pytest.mark.parametrize(
    ("guide", "expected"),
    [
        ("workflow", ["Total: 443", "Total: 486"]),
        ("tools", ["PAID 24 euros on order 7", "PAID 240 euros on order 8"]),
        ("labelling", ["Wrote labelled.csv", "Wrote final.csv", "Report: runs/large/comparison.html"]),
    ],
)
def test_a_guide(guide, expected, url, tmp_path):
    """With `-s`, this prints the outputs to show in the guide."""
    for attempt in "123":
        folder = tmp_path / attempt
        folder.mkdir()
        with InATerminal(folder, url) as follower:
            transcript = "\n".join(f"$ {each.line}\n{each.printed}" for each in follower.follow(guide))
        print(transcript)
        if "Agent: <tool_call>" not in transcript:  # For a call written as text, the guide says to try again.
            break
    assert [line for line in expected if line not in transcript] == []
