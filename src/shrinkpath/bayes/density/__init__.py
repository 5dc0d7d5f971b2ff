"""The posterior as a density: priors and likelihoods, in the coordinates that are sampled."""
