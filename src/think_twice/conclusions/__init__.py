"""The wider rules of `answer_key`, `same_answer` and the graders, which have no reader to ask."""
