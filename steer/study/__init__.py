"""A study on disk: study.yaml, the store of runs, import and export."""
