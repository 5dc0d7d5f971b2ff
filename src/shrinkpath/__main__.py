"""``python -m shrinkpath`` runs the command."""

from .cli import main

if __name__ == "__main__":
    main()
