"""The cache folder, which holds engines, environments and the runs of plain `pytest`."""
