"""ONNX nodes to op objects and back. Every module of this package adds to the table."""

from graphport.mappings.table import Table

table = Table(__name__)
row, reads, writes = table.row, table.reads, table.writes
