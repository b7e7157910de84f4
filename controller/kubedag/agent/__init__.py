"""What runs beside and inside a task. Standard library only, from Python 3.9 on."""
