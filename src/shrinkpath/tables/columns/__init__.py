"""What each column holds and is for, and the rows read accordingly."""
