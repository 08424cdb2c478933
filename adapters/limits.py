"""How much steer will read. Each limit is far above real use, and docs/solvers.md states it."""

LINE_LENGTH = 1_000_000  # characters
PREAMBLE = 20_000  # lines of a file before its first table
COLUMNS = 20_000
FRAME_VALUES = 2**24  # of one quantity at one time
FIELD_VALUES = 2**29  # of one quantity in one file
SHEET_BYTES = 2**25
