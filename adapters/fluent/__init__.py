"""Ansys Fluent."""

from adapters.fluent.reports import MonitorParser, ReportParser
from adapters.fluent.transcript import TranscriptParser

__all__ = ["MonitorParser", "ReportParser", "TranscriptParser"]
