"""The operator, and the runtime that runs tasks as pods."""
