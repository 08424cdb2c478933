"""What steer knows about solvers: how to read their output and how to ask them to stop."""

from adapters.adapter import Adapter
from adapters.formats import Chunk, Parser, Place, Unfinished, WholeFormat
from adapters.launch import Launch
from adapters.reading import read_file, read_run
from adapters.registry import adapter_for_format, find_adapter
from adapters.rows import AdapterError, Array, Frames, MissingColumn, Rows, Table
from adapters.sheet import Sheet, read_sheet
from adapters.stops import FileStop, Stop, stop_from_setting
from adapters.watch import Watch

__all__ = [
    "Adapter",
    "AdapterError",
    "Array",
    "Chunk",
    "FileStop",
    "Frames",
    "Launch",
    "MissingColumn",
    "Parser",
    "Place",
    "Rows",
    "Sheet",
    "Stop",
    "Table",
    "Unfinished",
    "Watch",
    "WholeFormat",
    "adapter_for_format",
    "find_adapter",
    "read_file",
    "read_run",
    "read_sheet",
    "stop_from_setting",
]
