"""Is the synthetic CT right? Comparison, tuning, commissioning and evaluation."""
