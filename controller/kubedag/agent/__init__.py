"""What runs next to a task's code, in a pod or in a local process.

It needs only the standard library of Python 3.9. Every task waits for these imports, so the modules that always load
keep `typing`, `dataclasses`, `pathlib` and `subprocess` out, and import what few tasks need where it is used.
"""
