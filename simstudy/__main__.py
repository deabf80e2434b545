"""The entry point of the `simstudy` command."""

import io
import sys

from simstudy import terminal


def main() -> int:
    def command() -> None:
        # Imported here, so that Ctrl-C during start-up is handled like any other.
        from simstudy import cli

        cli.run(sys.argv[1:])

    # A terminal that lacks "±" or a label's letters should still get its table.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    return terminal.exit_code(command)


if __name__ == "__main__":
    sys.exit(main())
