"""Ways to draw from a posterior: in closed form, or by Markov chains that are checked."""
