"""What steer knows about solvers: how to read their output and how to ask them to stop."""

from adapters.adapter import STDOUT, Adapter, Average, LogState
from adapters.cells import counts_iterations, what_it_counts
from adapters.conventions import Conventions
from adapters.formats import Chunk, FilePlace, Parser, Unfinished, WholeFormat
from adapters.interest import Interest, interest_by_name
from adapters.launch import Launch
from adapters.reading.every_column import read_file, read_folder
from adapters.reading.finished import read_run
from adapters.reading.join import find_column, matching_rows
from adapters.reading.others import Headers, OtherBatch, OtherColumns, OtherRows, namesakes
from adapters.reading.watch import Watch
from adapters.registry import adapter_for_case, adapter_for_format, all_conventions, find_adapter
from adapters.rows import (
    AdapterError,
    Array,
    Frames,
    LeftOut,
    MissingColumn,
    Rows,
    Table,
    UntimedFrames,
    surviving,
)
from adapters.stops import FileStop, Stop, no_clean_stop, only_if_launched, stop_from_setting
from adapters.tables.settings import TableSettings
from adapters.tables.sheet import Sheet, read_sheet

__all__ = [
    "STDOUT",
    "Adapter",
    "AdapterError",
    "Array",
    "Average",
    "Chunk",
    "Conventions",
    "FilePlace",
    "FileStop",
    "Frames",
    "Headers",
    "Interest",
    "Launch",
    "LeftOut",
    "LogState",
    "MissingColumn",
    "OtherBatch",
    "OtherColumns",
    "OtherRows",
    "Parser",
    "Rows",
    "Sheet",
    "Stop",
    "Table",
    "TableSettings",
    "Unfinished",
    "UntimedFrames",
    "Watch",
    "WholeFormat",
    "adapter_for_case",
    "adapter_for_format",
    "all_conventions",
    "counts_iterations",
    "find_adapter",
    "find_column",
    "interest_by_name",
    "matching_rows",
    "namesakes",
    "no_clean_stop",
    "only_if_launched",
    "read_file",
    "read_folder",
    "read_run",
    "read_sheet",
    "stop_from_setting",
    "surviving",
    "what_it_counts",
]
