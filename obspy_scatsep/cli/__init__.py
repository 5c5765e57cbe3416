"""The ``scatsep`` command."""

import sys
import warnings
from collections.abc import Sequence

from .arguments import parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit code. A user's mistake gets one line."""
    options = parser().parse_args(arguments)
    from . import commands

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"scatsep: {message}", file=sys.stderr)
            return getattr(commands, options.command)(options) or 0
    except (ValueError, OSError, ImportError) as error:
        print("scatsep: error:", *str(error).split(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("scatsep: interrupted. The same command resumes.", file=sys.stderr)
        return 130
