"""Reasoning formats and answer keys. No LangGraph, and no I/O."""
