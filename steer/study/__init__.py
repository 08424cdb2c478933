"""A study on disk: study.yaml, the run store, import and export."""
