"""Think Twice in place of the model in `prompt | model | parser`."""

from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate

from think_twice import with_think_twice
from think_twice.settings import Settings

prompt = ChatPromptTemplate(["What is {a} times {b}? Put your final answer in \\boxed{{}}."])
chain = prompt | with_think_twice(Settings.read().load_model()) | StrOutputParser()

for answer in chain.batch([{"a": 17, "b": 6}, {"a": 34, "b": 3}]):
    print(answer)
