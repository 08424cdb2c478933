"""How much steer will read. Each limit is far above real use, and docs/solvers.md states it."""

LINE_LENGTH = 1_000_000  # characters
PREAMBLE = 20_000  # lines of a file before its first table
COLUMNS = 20_000
FRAME_VALUES = 2**24  # of one quantity at one time
FIELD_VALUES = 2**29  # of one quantity in one file
SHEET_BYTES = 2**25
EXPORT_BYTES = 2**28  # of one frame that is exported as text
MESH_POINTS = 1_000_000  # cells or nodes of a frame that is put on a grid
MESH_CELLS = 5_000_000  # of a field on its own mesh
FRAMES = 1000  # of such fields, in one run
GRID = range(4, 1025)  # cells along the grid's longer side
OTHER_COLUMNS = 200  # that a run keeps besides its quantities
OTHER_VALUES = 2_000_000  # in all of those
OTHER_FILES = 20  # that are followed only for such columns, once one source has all the wanted ones
OTHER_FILE_BYTES = 2**23  # of each of those
TABLE_VALUES = 2**26  # of a mesh or its data that `steer read` shows as a table
