"""From an archive of past patients to a model for their scanner."""
