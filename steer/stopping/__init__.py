"""When a run may stop: pure functions, with no clock, file or model in them."""
