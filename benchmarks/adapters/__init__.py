"""One program for each solver, which times its public calls on the jobs that it is sent."""
