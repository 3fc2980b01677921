"""The method's decisions as pure functions: the prompt, comparing, stopping, voting and what to return."""
