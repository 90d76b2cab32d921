"""Runs in a frozen game before the game does.

jostle starts CoACD and xacro as `python -P script`. In a frozen game, Python is the game's own executable,
which must then run that script and not a second game.
"""


def _run_script_if_asked() -> None:
    import runpy
    import sys
    from pathlib import Path

    package = Path(vars(sys)["_MEIPASS"], "jostle")
    if sys.argv[1:2] == ["-P"]:
        for index, argument in enumerate(sys.argv):
            if Path(argument) in package.rglob("run_*.py"):
                del sys.argv[:index]
                runpy.run_path(argument, run_name="__main__")
                sys.exit()


_run_script_if_asked()
del _run_script_if_asked  # The game shares this namespace.
