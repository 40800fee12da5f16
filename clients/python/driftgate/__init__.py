"""Puts an agent under driftgate's gate. Each framework's adapter is a module of its own."""

from driftgate.client import Gate, Halted, Run

__all__ = ["Gate", "Halted", "Run"]
