"""The source of the helpers in each repro.py. `assembly` copies the modules that a script needs.

They may import each other, by `from ... import name`, and nothing else of this project. No two may
define the same name. They run beside any release, so they import its packages late.
"""
