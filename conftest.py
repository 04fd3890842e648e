pytest_plugins = ["harness.pytest_catalogue"]
