"""From a solver's files to rows.

`files` finds the files, and `text` or a `WholeFormat` turns each into chunks. `source` collects the
chunks that belong together, and `join` merges the sources on their times. `watch` drives them for a
live run, and `finished` for one that has ended.
"""
