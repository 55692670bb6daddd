from tests.interface.released import offered, released


def test_no_released_name_disappears(world):
    now = offered(world)
    assert released() - now == set(), "programs rely on these"
    assert now - released() == set(), "if these are meant to last, run: python -m tests.interface.released"
