"""python -m forecastlab.score"""

from forecastlab.cli.score import main

if __name__ == "__main__":
    main()
