"""The slice cache, the recipes and the one training loop. Only `prepare` needs SimpleITK."""
