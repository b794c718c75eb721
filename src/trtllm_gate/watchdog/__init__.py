"""A process beside each worker, which ends it when it is stuck and reaps what it started.

It is a process and not a thread or a signal handler, since native code can hang holding the GIL.
"""
