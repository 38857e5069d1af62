"""python -m forecastlab.aggregate"""

from forecastlab.cli.aggregate import main

if __name__ == "__main__":
    main()
