"""The loop as agent middleware, as a tool and as a runnable."""
