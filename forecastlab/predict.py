"""python -m forecastlab.predict"""

from forecastlab.cli.predict import main

if __name__ == "__main__":
    main()
