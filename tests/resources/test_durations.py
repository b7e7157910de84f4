import random

from kubedag.resources.values import MAX_DURATION, format_duration, parse_duration


def test_any_text_is_a_duration_in_range_or_is_refused_by_name():
    chance, accepted = random.Random(1), 0
    pieces = [
        "0",
        "1",
        "90",
        "9" * 12,
        ".",
        ".5",
        "ms",
        "s",
        "m",
        "h",
        "d",
        "w",
        " ",
        "-",
        "e9",
        "\n",
        "٣",
        "nan",
        "inf",
    ]
    odd = [True, None, [], -1, 10**400, float("nan"), float("inf"), "1s" * 100_000]
    for value in odd + ["".join(chance.choices(pieces, k=chance.randint(0, 6))) for _ in range(20_000)]:
        try:
            seconds = parse_duration(value)
        except ValueError as error:
            refusal = str(error)
        else:
            accepted, refusal = accepted + 1, None
            assert 0 <= seconds <= MAX_DURATION
            assert abs(parse_duration(format_duration(seconds)) - seconds) <= 0.5
        assert refusal is None or ("is not a duration" in refusal and len(refusal) < 200)
    assert accepted > 500
