"""What import-linter cannot check of the engine's shape."""

import ast
from pathlib import Path

import kubedag.engine


def test_only_transitions_assign_a_state():
    root = Path(kubedag.engine.__file__).parent
    assigning = {
        path.relative_to(root).as_posix()
        for path in root.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and node.attr == "state" and isinstance(node.ctx, ast.Store)
    }
    assert assigning == {"state/transitions.py"}
