"""The routes and the authentication that langgraph.json names."""

from think_twice.server.app import app
from think_twice.server.auth import auth

__all__ = ["app", "auth"]
