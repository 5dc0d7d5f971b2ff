"""How a cell is spelt: as a number, a date, a time or a level."""
