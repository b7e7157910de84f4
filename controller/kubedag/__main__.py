"""Lets `python -m kubedag` stand for the `kubedag` command."""

from kubedag.cli.main import main

if __name__ == "__main__":
    main()
