"""One execution of a task: its slot, its job, its run on the runtime, and its log."""
