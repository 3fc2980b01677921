"""A long text, cut down for a person to read."""


def shortened(text: str, most: int) -> str:
    """Its start and its end, which together have at most `most` characters."""
    if len(text) <= most:
        return text
    half = most // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} more characters …]\n{text[-half:]}"
