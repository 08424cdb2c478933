"""The fingerprint of a launch's case: its command, and the files that it reads."""
