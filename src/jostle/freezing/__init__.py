"""The hooks by which PyInstaller freezes a program that uses jostle. It finds them by an entry point."""

from pathlib import Path


def hook_folders() -> list[str]:
    return [str(Path(__file__).parent)]
