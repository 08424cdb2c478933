"""The surrogate server, its clients, and what they say to each other over ZeroMQ."""
