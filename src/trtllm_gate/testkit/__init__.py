"""What tests import: models, engines, clients and checks."""
