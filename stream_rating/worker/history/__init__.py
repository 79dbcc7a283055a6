"""The ledger in a SQL database: a process that copies the output topic there, and the queries that read it."""
