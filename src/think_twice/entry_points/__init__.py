"""The engine as a graph, a voting graph, a runnable, a tool and agent middleware."""
