"""`atm hook CLIENT`."""


def main(arguments: list[str]) -> int:
    return 0
