"""The frequency-guided diffusion model of Li et al. Equation numbers are the paper's."""
