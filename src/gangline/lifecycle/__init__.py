"""One job's phases, its stored record, and its pods. It knows no particular kind, and does no I/O.

`decide.py` tells one job's whole story. `phases.py` holds every transition, and alone writes the record. A
kind implements `kind.py`, reads a `gang.py`, and answers with `commands.py`.
"""
