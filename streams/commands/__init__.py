"""One module for each command. They import what is heavy inside the function, so that `--help` is quick."""
