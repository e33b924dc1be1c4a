"""Tells a table's format by its content."""

from noisecert.readers.data.cells import Cells
from noisecert.readers.data.delimited import read_delimited
from noisecert.readers.files import File
from noisecert.schemas.dataset import DatasetOptions


def read_cells(file: File, options: DatasetOptions) -> Cells:
    return read_delimited(file)
