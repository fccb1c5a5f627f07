"""What the module does. None of it needs Qt or the application."""
