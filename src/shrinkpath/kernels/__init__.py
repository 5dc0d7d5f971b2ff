"""Compiled loops: arrays in, arrays out. They check nothing, and trust their callers."""
