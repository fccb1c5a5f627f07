"""The client: what is sent to a ClearCone server, and what comes back."""
