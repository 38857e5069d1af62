"""forecastlab"""
