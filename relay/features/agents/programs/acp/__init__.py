"""Any program that speaks the Agent Client Protocol: JSON-RPC in lines, on its standard streams.

A `holder` process keeps the program's pipes, and writes all that crosses them to a `journal`. A
`conversation` is worked out from that alone, so the daemon can come and go. `link` joins the two
to the store.

The protocol's own library is not used. Importing it takes 0.85 s and 33 MiB, and its connections
keep their open calls in memory, where a restart would lose them.
"""

PROTOCOL = "acp"
