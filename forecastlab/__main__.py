"""Config in, runs out."""

import argparse
import sys

from forecastlab.launch.console import console


def main() -> None:
    parser = argparse.ArgumentParser("forecastlab")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--multirun", "-m", action="store_true")
    parser.add_argument("--config-dir", "-cd")
    arguments = parser.parse_intermixed_args()
    with console():
        from forecastlab.launch.driver import drive

        sys.exit(drive(arguments.overrides, arguments.multirun, arguments.config_dir))


if __name__ == "__main__":
    main()
