"""Reads a long JSON text a piece at a time.

A parser that takes the whole text makes a Python object of each value, which can take fifty times the text's size, and
no other thread runs until it is done. Here `pieces` cuts the text, `bulk` packs the fields that hold data,
`options` admits long options, and `document` checks what is left against a schema.
"""
