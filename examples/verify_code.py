"""Check each answer, and tell the model what is wrong with it.

This verifier only parses the code. One that runs a model's code needs a sandbox.
"""

import ast
import re

from think_twice import AnswerRejected, create_think_twice
from think_twice.settings import Settings


def defines_is_prime(answer: str, messages: list) -> bool:
    blocks = re.findall(r"```python\n(.*?)```", answer, re.S)
    if not blocks:
        raise AnswerRejected("It has no ```python code block.")
    try:
        tree = ast.parse(blocks[-1])
    except SyntaxError as error:
        raise AnswerRejected(f"Line {error.lineno} does not parse: {error.msg}.") from error
    if not any(isinstance(node, ast.FunctionDef) and node.name == "is_prime" for node in tree.body):
        raise AnswerRejected("It does not define is_prime.")
    return True


graph = create_think_twice(Settings.read().load_model(), verify=defines_is_prime)

record = graph.invoke({"messages": "Write a Python function is_prime(n)."})["think_twice"]
for each in record["rounds"]:
    print(f"Round {each['round']}: {each.get('feedback', each['status'])}")
print(record["answer"])
print("Stopped:", record["stop_reason"])
