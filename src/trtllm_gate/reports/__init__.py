"""One `Report`, written for a terminal, a pull request, a CI server, a browser and a program."""
