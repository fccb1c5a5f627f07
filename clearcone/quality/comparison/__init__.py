"""How right a synthetic CT is, against a registered planning CT."""
