"""Numbers and findings in words, the same on the page and in the terminal."""

import re
from typing import Any

from scaling.sizes import format_size

AXES = {"unique_tokens": "distinct training symbols", "tokens": "symbols seen", "flops": "training FLOPs"}


def slug(name: str) -> str:
    """A name that is safe as part of a file name on any system."""
    return re.sub(r"[\W_]+", "-", name.lower())[:40].strip("-")


def label(name: str, corpus: dict[str, Any]) -> str:
    return f"{name} (synthetic)" if corpus["about"].get("synthetic") else name


def verdict(finding: dict[str, Any]) -> str:
    return str(finding["verdict"]).replace("_", " ")


def gist(finding: dict[str, Any]) -> str:
    """The verdict, except that a plateau which moves with data or context is only `limited`."""
    plateau = finding["verdict"] in ("found", "below_range")
    return "limited" if plateau and finding.get("limits") else str(finding["verdict"])


def answer(finding: dict[str, Any]) -> str:
    """The size that was found with its interval, or any bound on it."""
    estimate, low, high = (
        finding[key] and format_size(finding[key], 2) for key in ("estimate", "low", "high")
    )
    if estimate:
        return f"{estimate} ({low} to {high})"
    return f"{low} or more" if low else f"{high} or less" if high else ""


def percent(interval: dict[str, float]) -> str:
    return f"{interval['estimate']:.1%} ({100 * interval['low']:.1f} to {100 * interval['high']:.1f})"


def number(interval: dict[str, float], style: str = ".3f") -> str:
    return f"{interval['estimate']:{style}} ({interval['low']:{style}} to {interval['high']:{style}})"
