"""Commands that regenerate fixtures and pages. Each is run with `python -m`, in a checkout."""
