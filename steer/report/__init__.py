"""A study as one HTML page. It reads what is stored, and never trains or forecasts."""
