"""A figure that a notebook shows without pyplot, which would keep every figure and change global settings."""

from io import BytesIO

from matplotlib.figure import Figure

from forecastlab.support.turns import DRAWING


class NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        picture = BytesIO()
        with DRAWING:
            self.savefig(picture, format="png", dpi=100)
        return picture.getvalue()
