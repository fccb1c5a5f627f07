"""The public functions, which every door calls. Each returns a typed result."""
