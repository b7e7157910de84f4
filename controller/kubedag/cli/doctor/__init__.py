"""`kubedag doctor`: checks an install from where the user sits, and names the fix for what fails."""
