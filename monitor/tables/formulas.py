"""An apostrophe keeps a spreadsheet from running a cell as a formula."""


def as_text(cell: str) -> str:
    """One that has apostrophes already gets another, so that `unguarded` can give it back."""
    return f"'{cell}" if _looks_like_formula(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _looks_like_formula(cell) else cell


def _looks_like_formula(cell: str) -> bool:
    return cell.lstrip("'").startswith(("=", "+", "-", "@", "\t", "\r"))
