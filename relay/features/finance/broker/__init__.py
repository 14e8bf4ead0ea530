"""Reading a broker's export. It gives the right figure, or a refusal that names the cause.

`grids` turns a file into cells, and `tables` finds the rows under their `headings`. `sums` drops
the rows of totals, `holdings` joins the rows of one account, and `accounts` works out its worth.
"""
