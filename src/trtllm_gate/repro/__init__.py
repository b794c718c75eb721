"""Turning a failed test into a bug report that runs without this project.

1. `calls` reads the test's call log from the run folder, and `failure` says how it will be judged.
2. `code` writes the calls as Python, and `assembly` joins that to the helpers in `script/`.
3. `issue` writes the text of the report, and `folder` puts all of it, with the model, in one place.
"""
