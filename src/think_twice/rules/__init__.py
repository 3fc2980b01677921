"""The method's decisions as pure functions: the prompt, whom to ask next, the vote and the label."""
