"""python -m forecastlab.audit"""

from forecastlab.cli.audit import main

if __name__ == "__main__":
    main()
