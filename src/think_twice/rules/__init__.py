"""The method's decisions as pure functions: comparing, the prompt, stopping and voting."""
