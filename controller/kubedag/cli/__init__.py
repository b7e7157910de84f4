"""The commands: a thin layer over the other packages."""
