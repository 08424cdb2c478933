"""From finished runs to a calibrated model, and from that to forecasts. It decides nothing."""
