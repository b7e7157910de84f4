import pytest

from kubedag.core.conf import DeclaredParams

PARAMS = DeclaredParams(["target", "dry_run", "env", "id", "table1", "min_rows", "side_a", "고객이름"])


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("tagret", "target"),
        ("targt", "target"),
        ("targett", "target"),
        ("Target", "target"),
        ("tarhet", "target"),
        ("dryRun", "dry_run"),
        ("dry-run", "dry_run"),
        ("evn", "env"),
        ("ID", "id"),
        ("고객이를", "고객이름"),
    ],
)
def test_a_slip_of_a_declared_param_is_found(key, meant):
    assert PARAMS.find_slip({"other": 1, key: 1}) == (key, meant)


@pytest.mark.parametrize(
    "keys", [["target"], ["note"], ["side_b"], ["table2"], ["max_rows"], ["ip"], ["end"], ["target", "targets"], [""]]
)
def test_other_keys_are_left_alone(keys):
    assert PARAMS.find_slip(keys) is None
