"""The arithmetic: from values on several grids to a limit. Nothing here reads a study."""
