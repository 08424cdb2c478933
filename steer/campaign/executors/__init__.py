"""The ways to put a campaign's runs on cores."""
