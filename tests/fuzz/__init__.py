"""A differential fuzz of the public fitting functions.

`catalogue` lists what is crossed, `cases` draws one mixture from a seed, and `judge` holds its fits
to the accuracy that the manual promises. Nothing here reads `optimality` or the package's insides.
"""
