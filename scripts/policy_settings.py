"""Reads the settings that lie beside each shipped policy."""

from pathlib import Path

POLICIES = Path(__file__).resolve().parent.parent / "policies"


def settings(policy: str, **overrides: object) -> dict[str, str]:
    """Give each flag of POLICY.flags by its name. An override that is not None takes a flag's place."""
    lines = (POLICIES / f"{policy}.flags").read_text().splitlines()
    stored = {line.partition("=")[0].removeprefix("-"): line for line in lines if line.startswith("-")}
    return stored | {name: f"-{name}={value}" for name, value in overrides.items() if value is not None}
