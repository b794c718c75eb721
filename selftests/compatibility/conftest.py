collect_ignore = ["written_by_0.1.0"]
