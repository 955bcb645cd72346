"""Numbers with their nouns, for messages."""


def counted(number: float, unit: str, units: str = "") -> str:
    return f"{number:,.0f} {unit if number == 1 else units or unit + 's'}"
