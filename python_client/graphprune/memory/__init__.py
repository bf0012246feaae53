"""Agent memory: writing documents into the built-in tables. Nothing imports this package until it is used."""

from graphprune.memory.documents import Document, InvalidDocument, Unit
from graphprune.memory.pipeline import retain
from graphprune.memory.result import RetainResult

__all__ = ["Document", "InvalidDocument", "RetainResult", "Unit", "retain"]
