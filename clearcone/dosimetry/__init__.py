"""A plan on an anatomy: depth, dose, gamma and histograms."""
