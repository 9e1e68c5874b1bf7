"""How far two cells agree."""

# They are `CLOSE` if one slip or a short step lies between them.
BLANK, DIFFERENT, PARTLY, WITHIN, CLOSE, SAME = range(-1, 5)
LEVELS = ("different", "partly", "within", "close", "same")
WHOLE = -1  # In the place of a column: all of a row's text.
