"""What each kind of model is trained on, and toward."""
