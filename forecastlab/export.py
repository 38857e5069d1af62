"""python -m forecastlab.export"""

from forecastlab.cli.export import main

if __name__ == "__main__":
    main()
